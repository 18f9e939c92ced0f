// Drawing a box on a picture, to search for that part. The four numbers do the same for a keyboard.
const form = document.querySelector("#region");
const canvas = document.querySelector(".canvas");
const sides = ["left", "top", "width", "height"];
const inputs = sides.map((side) => form.querySelector(`#${side}`));
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
let start = null;

function show() {
  const [left, top] = inputs.slice(0, 2).map((input) => clamp(Number(input.value), 0, 99));
  const box = [left, top, clamp(Number(inputs[2].value), 1, 100 - left), clamp(Number(inputs[3].value), 1, 100 - top)];
  sides.forEach((side, place) => (canvas.querySelector("div").style[side] = `${box[place]}%`));
  form.like.value = form.dataset.start + box.map((percent) => percent / 100).join(",");
}

function pointOf({ clientX, clientY }) {
  const { x, y, width, height } = canvas.getBoundingClientRect();
  return [(clientX - x) / width, (clientY - y) / height].map((share) => Math.round(100 * clamp(share, 0, 1)));
}

canvas.addEventListener("pointerdown", (event) => {
  start = pointOf(event);
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  if (!start) return;
  const end = pointOf(event);
  for (const axis of [0, 1]) {
    inputs[axis].value = Math.min(start[axis], end[axis], 99);
    inputs[axis + 2].value = Math.max(Math.abs(end[axis] - start[axis]), 1);
  }
  show();
});
canvas.addEventListener("lostpointercapture", () => (start = null));
form.addEventListener("input", show);
show();
