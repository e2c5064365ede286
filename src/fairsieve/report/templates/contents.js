for (const heading of document.querySelectorAll("h2")) {
  const link = document.createElement("button");
  link.textContent = heading.textContent;
  link.addEventListener("click", () => heading.scrollIntoView());
  document.querySelector("nav").append(link);
}
