// Unpacks the columns of crates/base/src/columns.rs, and searches them.

const [NA_CODE, UNSCALED_CODE, FIRST_DELTA_CODE] = [0, 1, 2];

/** Decodes zigzag-encoded deltas from LEB128. It multiplies, since JavaScript's shifts have only 32 bits. */
function unpackNumbers({ length, scale, packed }) {
  const [bytes, values] = [atob(packed), new Float64Array(length)];
  for (let row = 0, at = 0, scaled = 0; row < length; row++) {
    let code = 0;
    for (let weight = 1, byte = 128; byte >= 128; weight *= 128) {
      byte = bytes.charCodeAt(at++);
      code += (byte & 127) * weight;
    }
    if (code === NA_CODE) {
      values[row] = NaN;
    } else if (code === UNSCALED_CODE) {
      const raw = Uint8Array.from(bytes.slice(at, (at += 8)), (byte) => byte.charCodeAt(0));
      values[row] = new DataView(raw.buffer).getFloat64(0, true);
    } else {
      const zigzag = code - FIRST_DELTA_CODE;
      scaled += zigzag & 1 ? -(zigzag + 1) / 2 : zigzag / 2;
      values[row] = scaled / scale;
    }
  }
  return values;
}

/** Unpacks every packed column inside `value`, in place, and returns the result. */
function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if ("packed" in value) return unpackNumbers(value);
  if ("picks" in value) return Array.from(unpackNumbers(value.picks), (pick) => value.texts[pick]);
  for (const key of Object.keys(value)) value[key] = unpack(value[key]);
  return value;
}

/** Counts the sorted values that are below `limit`, by binary search. */
function countBelow(sorted, limit) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

const indices = (length) => Array.from({ length }, (_, index) => index);

/** Min-max downsampling: the indices of a line's ends, and of the extremes in each of up to 1,000 buckets. */
function downsampledIndices(values) {
  const step = Math.ceil(values.length / 1000);
  const kept = [0];
  for (let start = 0; start < values.length; start += step) {
    let [low, high] = [start, start];
    for (let at = start; at < Math.min(start + step, values.length); at++) {
      if (values[at] < values[low]) low = at;
      if (values[at] > values[high]) high = at;
    }
    kept.push(Math.min(low, high), Math.max(low, high));
  }
  return [...new Set([...kept, values.length - 1])];
}
