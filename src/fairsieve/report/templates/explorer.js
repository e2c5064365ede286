{
  const { cutoffs, groups, counted, start, opening, usage } = JSON.parse(document.getElementById("counts").textContent);
  const form = document.getElementById("explorer");
  const { slider, threshold, recall, capacity, advice } = form.elements;
  const [everyone] = groups;
  // Taken before any sorting, so that each row stays with its group.
  const rows = [...document.querySelectorAll("#explored tbody tr")];
  const short = (number) => String(Number(number.toPrecision(7)));

  const show = (place, flag, remark = "", typed = null) => {
    rows.forEach((row, n) => {
      for (const cell of row.cells) {
        const figure = groups[n][cell.dataset.heading];
        if (!figure) continue;
        const value = figure[place];
        const isRate = !counted.includes(cell.dataset.heading);
        cell.dataset.value = value;
        if (value === null) cell.textContent = "undefined";
        else cell.textContent = isRate ? `${(100 * value).toFixed(1)}%` : value.toLocaleString("en");
      }
    });
    slider.value = place;
    slider.ariaValueText = short(cutoffs[place]);
    const percent = (heading) => (100 * everyone[heading][place]).toFixed(1);
    const values = [[threshold, short(cutoffs[place])], [recall, percent("recall")], [capacity, percent("share selected")]];
    for (const [input, value] of values) if (input !== typed) input.value = value;
    const code = Object.assign(document.createElement("code"), { textContent: flag });
    advice.replaceChildren(remark, ...(flag ? [`${usage} `, code] : []));
  };
  const showCutoff = (place, remark, typed) => show(place, `--threshold ${short(cutoffs[place])}`, remark, typed);

  const readers = {
    threshold: (wanted) => {
      const distances = cutoffs.map((each) => Math.abs(each - wanted));
      const place = distances.indexOf(Math.min(...distances));
      const isExact = short(cutoffs[place]) === short(wanted);
      showCutoff(place, isExact ? "" : `These figures are for ${short(cutoffs[place])}, the nearest cut-off that this page holds. `, threshold);
    },
    recall: (wanted) => showQuota(recall, wanted, everyone.recall.findLastIndex((each) => each >= wanted / 100)),
    capacity: (wanted) => showQuota(capacity, wanted, everyone["share selected"].findIndex((each) => each <= wanted / 100)),
  };
  const showQuota = (input, wanted, place) => {
    if (wanted <= 0 || wanted > 100 || place < 0) return advice.replaceChildren("Type a percentage above 0 and at most 100, such as 60.");
    show(place, `--${input.name} ${short(wanted / 100)}`, "These figures are for the nearest cut-off that keeps to it. ", input);
  };

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    if (target === slider) return showCutoff(slider.valueAsNumber);
    const wanted = parseFloat(target.value.replace(",", "."));
    if (isNaN(wanted)) advice.replaceChildren("Type a number.");
    else readers[target.name](wanted);
  });
  show(start, "", opening);
}
