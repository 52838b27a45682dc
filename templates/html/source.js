// The source view. Only the lines in sight are laid out, so a file may be of any length.
{
  const HEIGHT = 20;
  const CONTEXT = 5;
  const figure = document.getElementById("source");
  const viewport = figure.querySelector(".viewport");
  const sheet = viewport.firstElementChild;
  const templates = document.querySelectorAll("#coverage template");
  let file = null;

  const cell = (className, textContent, title = "") =>
    Object.assign(document.createElement("span"), { className, textContent, title });

  function lineAt(index) {
    const number = index + 1;
    const line = document.createElement("div");
    line.className = `line ${(file.marks[index] ?? ".").replace(".", "")}`;
    const arms = file.arms[number];
    const [taken, missed, unseen] = arms ?? [];
    const owners = file.nodes.filter(([first]) => first === number).map((node) => node[2]);
    line.append(
      cell("count", number),
      arms
        ? cell(`arms${missed ? " short" : ""}`, `${taken}/${taken + missed}${unseen ? "?" : ""}`,
            `arms of branches: ${taken} taken, ${missed} not taken, ${unseen} cannot be observed`)
        : cell("arms", ""),
      cell("text", file.lines[index] ?? ""),
      ...[...new Set(owners)].map((id) => cell("owner", id)),
    );
    return line;
  }

  function draw() {
    const first = Math.max(0, Math.floor(viewport.scrollTop / HEIGHT) - CONTEXT);
    const end = Math.min(file.length, first + Math.ceil(viewport.clientHeight / HEIGHT) + 2 * CONTEXT);
    sheet.firstElementChild.style.top = `${first * HEIGHT}px`;
    sheet.firstElementChild.replaceChildren(...Array.from({ length: end - first }, (_, at) => lineAt(first + at)));
  }

  function goTo(number) {
    file.current = number;
    viewport.scrollTop = (number - 1 - CONTEXT) * HEIGHT;
    draw();
  }

  function open(template, number) {
    const { path, marks, arms, nodes } = template.dataset;
    const text = template.content.textContent;
    const lines = text.split("\n");
    file = { lines, marks, arms: JSON.parse(arms), nodes: JSON.parse(nodes), length: Math.max(lines.length, marks.length) };
    figure.querySelector("b").textContent = text ? path : `${path}, whose text was missing or had changed`;
    figure.hidden = false;
    sheet.style.height = `${file.length * HEIGHT}px`;
    goTo(number || marks.search(/[^.]/) + 1);
  }

  document.getElementById("coverage").onclick = (event) => {
    const { file: index, line } = event.target.dataset;
    if (index === undefined) return;
    open(templates[index], Number(line));
    figure.scrollIntoView({ block: "nearest" });
  };
  document.getElementById("next-missed").onclick = () => {
    // The stretch of such lines that is in view is passed over, and the search starts again at the top.
    const here = file.marks[file.current - 1] === "m" ? file.marks.slice(file.current).search(/[rn]|$/) : 0;
    const next = file.marks.indexOf("m", file.current + here);
    goTo((next < 0 ? file.marks.indexOf("m") : next) + 1 || file.current);
  };
  viewport.onscroll = draw;
  if (templates.length > 0) open(templates[0], 0);
}
