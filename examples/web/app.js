const [text, answer, scores, template] = ["text", "answer", "scores", "row"].map((id) =>
  document.getElementById(id),
);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const complain = (error) => (answer.textContent = `The model could not be run: ${error.message}`);

async function start() {
  const ort = await import("./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs");
  const session = await ort.InferenceSession.create("model.onnx");
  let shown = "";

  async function update() {
    if (text.value === shown) return;
    shown = text.value;
    if (!shown) return show(null);
    const bytes = new TextEncoder().encode(shown);
    show(await session.run({ text: new ort.Tensor("uint8", bytes, [1, bytes.length]) }));
  }

  // A session runs one text at a time, so each keystroke waits for the one before.
  let queue = Promise.resolve();
  text.addEventListener("input", () => (queue = queue.then(update).catch(complain)));
  show(null);
  text.disabled = false;
  text.focus();
}

// Everything is written as textContent, so that no text or label can become markup.
function show(outputs) {
  scores.replaceChildren();
  answer.textContent = "Type something.";
  if (!outputs) return;
  const { label, score, probabilities, decided, cut, metadata } = outputs;
  const note = cut.data[0] ? ", from part of this long text" : "";
  answer.textContent = `${label.data[0] || "No label"} (${percent(score.data[0])}${note})`;
  JSON.parse(metadata.data[0]).label_names.forEach((name, column) => {
    const row = template.content.firstElementChild.cloneNode(true);
    row.classList.toggle("decided", Boolean(decided.data[column]));
    row.cells[0].textContent = name;
    row.querySelector("progress").value = probabilities.data[column];
    row.cells[2].textContent = percent(probabilities.data[column]);
    scores.append(row);
  });
}

start().catch(complain);
