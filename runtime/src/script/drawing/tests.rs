//! Tests of drawings: their caps, their deletion and how they are reported.

use super::label::Label;
use super::line::Line;
use super::table::{Cell, TableStyle};
use super::*;
use crate::base::color::Color;
use crate::base::failure::catch;
use crate::base::value::NA;
use crate::script::output::testing::context;
use crate::script::output::{Level, Outputs};

fn label_at(x: u32, cx: &mut Context) -> Drawing {
    label::new(Label { x: x.into(), ..Label::default() }, cx)
}

fn label_xs(cx: &mut Context) -> Vec<f64> {
    let all = label::all(cx);
    cx.heap.items(all, "").iter().map(|id| label::get_x(id.get(), cx)).collect()
}

fn capped_at_two() -> Context {
    let mut cx = context(1);
    cx.drawings = Drawings::new(DrawingCaps::new(2.0, 2.0, NA, NA));
    cx
}

fn table_at(position: &str, cx: &mut Context) -> Drawing {
    let position = cx.heap.intern(position);
    table::new(TableStyle { position, columns: 3.0, rows: 2.0, ..TableStyle::default() }, cx)
}

#[test]
fn the_sixth_over_the_cap_deletes_down_to_it() {
    let cx = &mut capped_at_two();
    let ids: Vec<_> = (0..7).map(|x| label_at(x, cx)).collect();
    assert_eq!(label_xs(cx).len(), 7);
    label_at(7, cx);
    assert_eq!(label_xs(cx), [6.0, 7.0]);
    assert!(is_na(ids[0], cx) && !is_na(ids[6], cx));
}

#[test]
fn a_held_drawing_is_spared_until_it_is_released() {
    let cx = &mut capped_at_two();
    let held = hold(Drawing::NA, label_at(0, cx), cx);
    for x in 1..8 {
        label_at(x, cx);
    }
    assert_eq!(label_xs(cx), [0.0, 7.0]);
    hold(held, Drawing::NA, cx);
    for x in 8..14 {
        label_at(x, cx);
    }
    assert_eq!(label_xs(cx), [12.0, 13.0]);
}

#[test]
fn a_deleted_drawing_is_na_and_comes_back_on_rollback() {
    let cx = &mut context(1);
    let id = label_at(3, cx);
    let saved = cx.drawings.clone();
    label::delete(id, cx);
    label::set_x(id, 9.0, cx);
    assert!(label::get_x(id, cx).is_nan() && label::copy(id, cx).is_na());
    cx.drawings = saved;
    assert_eq!(label::get_x(id, cx), 3.0);
}

#[test]
fn a_line_has_a_price_at_any_bar_unless_it_is_placed_by_time() {
    let cx = &mut context(1);
    let id = line::new(Line { x1: 10.9, y1: 1.0, x2: 14.0, y2: 3.0, ..Line::default() }, cx);
    assert_eq!([0.0, 12.0, 20.0].map(|x| line::get_price(id, x, cx)), [-4.0, 2.0, 6.0]);
    line::set_xloc(id, 0.0, 1.0, cx.heap.intern("bt"), cx);
    assert!(catch(|| line::get_price(id, 0.0, cx)).unwrap_err().contains("xloc.bar_time"));
}

#[test]
fn a_pair_of_lines_has_one_fill_which_is_deleted_with_them() {
    let cx = &mut capped_at_two();
    let [a, b] = [(); 2].map(|()| line::new(Line::default(), cx));
    let (first, second) = (linefill::new(a, b, Color::NA, cx), linefill::new(b, a, Color::NA, cx));
    assert!(is_na(first, cx));
    assert_eq!(resolve_drawings(cx).linefills[0].lines, [1, 0]);
    for _ in 0..6 {
        line::new(Line::default(), cx);
    }
    assert!(is_na(second, cx));
}

#[test]
fn points_get_the_other_coordinate_only_within_the_bars_run() {
    let cx = &mut context(9);
    cx.frame.move_to(2);
    let (inside, ahead) = (point::new(2500.0, 1.0, 7.0, cx), point::new(4000.0, 3.0, NA, cx));
    for xloc in ["bi", "bt"].map(|xloc| cx.heap.intern(xloc)) {
        line::between(inside, ahead, Line { xloc, ..Line::default() }, cx);
    }
    let ends: Vec<_> = resolve_drawings(cx).lines.iter().flat_map(|line| [line.from, line.to]).collect();
    let ends: Vec<_> = ends.iter().map(|end| (end.bar_index, end.time, end.price)).collect();
    assert_eq!(ends[..2], [(Some(1), Some(2000), Some(7.0)), (Some(3), None, None)]);
    assert_eq!(ends[2..], [(Some(1), Some(2500), Some(7.0)), (None, Some(4000), None)]);
}

#[test]
fn a_cell_outside_the_table_fails_with_or_without_outputs() {
    for level in [Level::Nothing, Level::Everything] {
        let cx = &mut context(1);
        cx.outputs = Outputs::new(level);
        let id = table_at("top_left", cx);
        table::cell(id, 2.9, 1.0, Cell::default(), cx);
        let problem = catch(|| table::cell(id, 0.0, 2.0, Cell::default(), cx)).unwrap_err();
        assert_eq!(problem, "row 2 is outside the table, whose number of rows is 2");
    }
}

#[test]
fn merged_and_cleared_cells_are_not_reported() {
    let cx = &mut context(1);
    let id = table_at("top_left", cx);
    for cell in 0..6 {
        table::cell_set_width(id, (cell % 3).into(), (cell / 3).into(), 5.0, cx);
    }
    table::merge_cells(id, [0.0, 0.0], [1.0, 1.0], cx);
    table::clear(id, [2.0, 0.0], [NA, NA], cx);
    let cells = resolve_drawings(cx).tables.remove(0).cells;
    let cells: Vec<_> = cells.iter().map(|c| (c.row, c.column, c.row_span, c.column_span)).collect();
    assert_eq!(cells, [(0, 0, 2, 2), (1, 2, 1, 1)]);
}

#[test]
fn a_table_on_every_bar_hides_and_then_deletes_older_tables() {
    let cx = &mut context(1);
    let elsewhere = table_at("bottom_left", cx);
    for _ in 0..200 {
        table_at("top_left", cx);
    }
    assert_eq!((cx.drawings.tables.len(), resolve_drawings(cx).tables.len()), (50, 2));
    assert!(!is_na(elsewhere, cx));
}
