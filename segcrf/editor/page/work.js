// The hints as the user should see them: the server's, with the edits on their way laid on top.

export const [ON, OFF] = [1, 2];

export function withEdits(hints, edits) {
  let layers = hints.layers.map((layer) => ({ ...layer, strokes: [] }));
  let classes = hints.classes;
  for (const edit of edits) {
    if (edit.type === "change-class" && !classes.some(({ id }) => id === edit.class)) {
      classes = [...classes, { id: edit.class, name: edit.name, color: edit.color }];
    }
    if (edit.image !== hints.image || edit.layer === undefined) continue;
    if (!layers.some(({ key }) => key === edit.layer)) layers.push(emptyLayer(edit));
    layers = layers.flatMap((layer) => (layer.key === edit.layer ? edited(layer, edit) : layer));
  }
  return { ...hints, layers, classes };
}

export const paintedLayer = (layers) => layers.find((layer) => layer.class === null);

function emptyLayer(edit) {
  return { key: edit.layer, class: edit.class ?? null, box: null, clicks: [], polygon: null, marks: [], strokes: [] };
}

function edited(layer, edit) {
  switch (edit.type) {
    case "stroke":
      return { ...layer, strokes: [...layer.strokes, edit] };
    case "box":
      return { ...layer, box: edit.box };
    case "polygon":
      return { ...layer, polygon: edit.polygon };
    case "click":
      return { ...layer, clicks: [...layer.clicks, edit.click] };
    case "unclick":
      return { ...layer, clicks: layer.clicks.filter((click) => String(click) !== String(edit.click)) };
    case "reclass":
      return { ...layer, class: edit.class };
    case "remove":
      return [];
  }
}
