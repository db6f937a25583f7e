// Styles alone show and hide curves. These buttons only tick many boxes at once.
for (const legend of document.querySelectorAll(".legend")) {
  const boxes = legend.querySelectorAll("input");
  if (boxes.length < 4) continue;
  const buttons = legend.appendChild(document.createElement("p"));
  for (const [name, checked] of [["All", true], ["None", false]]) {
    const button = buttons.appendChild(document.createElement("button"));
    button.textContent = name;
    button.addEventListener("click", () => boxes.forEach((box) => (box.checked = checked)));
  }
}
