// Each section folds under its heading. On a phone all begin folded, so that the page stays short.
const isPhone = matchMedia("screen and (max-width: 760px)").matches;
const sections = [...document.querySelectorAll("h2")].map((heading, place) => {
  const section = Object.assign(document.createElement("details"), { id: `part-${place + 1}`, open: !isPhone });
  heading.before(section);
  section.append(document.createElement("summary"));
  section.firstChild.append(heading);
  while (section.nextElementSibling?.matches(":not(h2, footer, body > script:last-of-type)")) section.append(section.nextElementSibling);

  // A link would resolve against MLflow's page when that frames this one. Either lets Back return.
  const link = Object.assign(document.createElement("button"), { textContent: heading.textContent });
  link.addEventListener("click", () => {
    section.open = true;
    location.hash = section.id;
    section.scrollIntoView();
  });
  document.querySelector("nav")?.append(link);
  return section;
});
addEventListener("beforeprint", () => sections.forEach((each) => (each.open = true)));

// Headings can stick to the window only outside a box that scrolls.
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries) target.classList.toggle("fits", target.firstElementChild.offsetWidth <= target.clientWidth);
});
document.querySelectorAll(".scroll").forEach((each) => widths.observe(each));
