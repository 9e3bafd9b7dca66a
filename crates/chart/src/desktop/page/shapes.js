// The user's own drawings, which the app calls shapes. Times are in milliseconds.

function shapeList() {
  const shapes = widget().call("getAllShapes").items();
  return shapes.map((shape) => ({ id: shape.get("id").text(), name: shape.get("name").text() }));
}

const shapeIds = () => shapeList().map((shape) => shape.id);

/** `removeEntity` takes studies too, and `getShapeById` throws, so every id is looked up here first. */
function listedShape(id) {
  const shape = shapeList().find((shape) => shape.id === id);
  if (!shape) throw new PageError("drawing_unknown", `the chart has no drawing ${id}`, "draw_list lists them");
  return shape;
}

function shapeDetails(id) {
  const [{ name }, shape] = [listedShape(id), widget().call("getShapeById", id)];
  const point = (point) => ({
    time: point.get("time").isAbsent ? null : Math.round(point.get("time").number() * 1000),
    price: point.get("price").value ?? null,
  });
  return { name, points: shape.call("getPoints").items().map(point), properties: shape.call("getProperties").value };
}

function* drawShape({ name, points, properties: { text, ...overrides } }) {
  const before = yield* retry(() => settled() && shapeIds());
  const placed = points.map(({ time, price }) => ({ time: time / 1000, price }));
  const [method, where] = placed.length === 1 ? ["createShape", placed[0]] : ["createMultipointShape", placed];
  // What these return differs between versions, so the list of shapes tells what was drawn.
  Promise.resolve(widget().call(method, where, { shape: name, overrides, text }).value).catch(() => {});
  const problem = `nothing was drawn: the app may have no shape \`${name}\` of ${placed.length} points`;
  return yield* confirmed(() => shapeIds().find((id) => !before.includes(id)), problem);
}

function* removeShape(id) {
  widget().call("removeEntity", listedShape(id).id);
  yield* confirmed(() => !shapeIds().includes(id), `the drawing ${id} is still on the chart`);
}

function* clearShapes() {
  widget().call("removeAllShapes");
  yield* confirmed(
    () => shapeIds().length === 0,
    () => `${shapeIds().length} drawings are still on the chart`,
  );
}
