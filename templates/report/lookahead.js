// The page of a look-ahead test.

function changeCard(change) {
  const figures = [
    figure(capitalised(change.kind), change.name || NONE),
    figure("Bar", dateTime(change.time), `${clock.name}, bar ${whole(change.bar_index)}`),
    figure("With later bars", change.with_later_bars, "The whole history"),
    figure("Without them", change.without_later_bars, `Known during ${dateTime(change.cut_time)}`),
  ];
  return card("The first signal that changes", el(".figures", figures));
}

const METHOD =
  "The script runs on the whole history, and again with the bars and every feed cut short. Up to each cut, its " +
  "orders, fills, plots, shapes, colours and alerts must be the same. Drawings are not compared, and a rare leak " +
  "can lie between the cuts.";
const USUAL_CAUSES =
  "The usual causes are `request.security` with `barmerge.lookahead_on` and no `[1]` on its expression, " +
  "`calc_on_order_fills`, and decisions based on `last_bar_index`.";

function render({ title, passed, cuts, first_change, requests_ahead, meaning, findings }) {
  return [
    heading(title, ["Look-ahead test", `History cut ${count(cuts, "time")}`]),
    notice(passed ? "gain" : "loss", passed ? "No look-ahead found" : "The script looks ahead", el("p", withCodeSpans(meaning))),
    findingList(findings),
    first_change && changeCard(first_change),
    !passed && requests_ahead.map(({ file, line, source_line }) => card(`Line ${line} of ${file}`, el("code", source_line))),
    card("How it is tested", el("p.muted", METHOD), !passed && el("p.muted", withCodeSpans(USUAL_CAUSES))),
  ];
}
