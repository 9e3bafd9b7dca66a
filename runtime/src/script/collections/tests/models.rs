//! Random operations, checked against plain Rust collections.

use fastrand::Rng;

use super::{collect, context, read, text, value};
use crate::base::value::{Array, Map, NA, Object, Value};
use crate::script::collections::{array, map, object};
use crate::script::context::Context;

fn change_array(a: Array, model: &mut Vec<f64>, rng: &mut Rng, cx: &mut Context) {
    let (number, size) = (rng.f64(), model.len());
    let index = rng.usize(..=size);
    match rng.u8(..9) {
        0 | 1 => {
            array::push(a, value(number), cx);
            model.push(number);
        }
        2 => {
            array::unshift(a, value(number), cx);
            model.insert(0, number);
        }
        3 => {
            array::insert(a, index as f64, value(number), cx);
            model.insert(index, number);
        }
        _ if index == size => {}
        4 => assert_eq!(array::pop(a, cx).get::<f64>(), model.remove(size - 1)),
        5 => assert_eq!(array::shift(a, cx).get::<f64>(), model.remove(0)),
        6 => assert_eq!(array::remove(a, index as f64, cx).get::<f64>(), model.remove(index)),
        7 => assert_eq!(array::get(a, index as f64, cx).get::<f64>(), model[index]),
        _ => {
            array::set(a, index as f64, value(number), cx);
            model[index] = number;
        }
    }
    assert_eq!(read(a, cx), *model);
}

fn change_map(m: Map, model: &mut Vec<(f64, f64)>, keys: u8, rng: &mut Rng, cx: &mut Context) {
    let (key, number) = (f64::from(rng.u8(..keys)), rng.f64());
    let position = model.iter().position(|pair| pair.0 == key);
    let old = position.map_or(NA, |position| model[position].1).to_bits();
    assert_eq!(map::get(m, value(key), cx).bits(), old);
    if rng.bool() {
        assert_eq!(map::put(m, value(key), value(number), cx).bits(), old);
        match position {
            Some(position) => model[position].1 = number,
            None => model.push((key, number)),
        }
    } else {
        assert_eq!(map::remove(m, value(key), cx).bits(), old);
        model.retain(|pair| pair.0 != key);
    }
    assert_eq!(map::size(m, cx), model.len() as f64);
    assert_eq!(read(map::keys(m, cx), cx), model.iter().map(|pair| pair.0).collect::<Vec<_>>());
    if rng.u8(..50) == 0 {
        for (index, &pair) in model.iter().enumerate() {
            let (key, value) = map::entry(m, index as f64, model.len() as f64, cx);
            assert_eq!((key.get(), value.get()), pair);
        }
    }
}

#[test]
fn collections_match_their_models_through_rollback_and_collection() {
    for seed in 0..20 {
        let (cx, rng) = (&mut context(), &mut Rng::with_seed(seed));
        let (a, m, keys) = (array::new(0.0, Value::NA, cx), map::new(cx), rng.u8(4..80));
        let root = array::new(3.0, value(7.0), cx);
        let slice = array::slice(root, 1.0, 2.0, cx);
        let mut models = (Vec::new(), Vec::new(), vec![7.0]);
        let mut saved = models.clone();
        cx.heap.checkpoint();
        for _ in 0..1500 {
            match rng.u8(..100) {
                0..3 => {
                    cx.heap.checkpoint();
                    saved = models.clone();
                }
                3 => {
                    cx.heap.rollback();
                    models = saved.clone();
                }
                4 => collect(&[a.into(), m.into(), slice.into()], cx),
                _ => {}
            }
            change_array(a, &mut models.0, rng, cx);
            change_map(m, &mut models.1, keys, rng, cx);
            change_array(slice, &mut models.2, rng, cx);
            assert_eq!(read(root, cx), [&[7.0], models.2.as_slice(), &[7.0]].concat());
        }
    }
}

/// Objects with a name and two links, and which of them each link should lead to.
#[derive(Clone, Default)]
struct Graph {
    handles: Vec<Object>,
    links: Vec<[usize; 2]>,
}

impl Graph {
    fn add(&mut self, cx: &mut Context) -> usize {
        let node = self.handles.len();
        let handle = object::new(&[Value::NA, Value::NA, text(&node.to_string(), cx)], cx);
        self.handles.push(handle);
        self.links.push([node; 2]);
        (0..2).for_each(|side| self.link(node, side, node, cx));
        node
    }

    fn link(&mut self, from: usize, side: usize, to: usize, cx: &mut Context) {
        object::set(self.handles[from], side, self.handles[to].into(), cx);
        self.links[from][side] = to;
    }

    /// Returns the nodes reachable from the first, and checks each against the heap.
    fn check_reachable(&self, cx: &Context) -> Vec<usize> {
        let (mut reachable, mut next) = (vec![0], 0);
        while let Some(&node) = reachable.get(next) {
            let fields = cx.heap.fields(self.handles[node]);
            assert_eq!(cx.heap.text(fields[2].get()), node.to_string());
            for (field, target) in fields.iter().zip(self.links[node]) {
                assert_eq!(field.get::<Object>(), self.handles[target]);
                if !reachable.contains(&target) {
                    reachable.push(target);
                }
            }
            next += 1;
        }
        reachable
    }
}

#[test]
fn collection_frees_nothing_that_is_reachable_now_or_after_a_rollback() {
    for seed in 0..20 {
        let (cx, rng) = (&mut context(), &mut Rng::with_seed(seed));
        let mut graph = Graph::default();
        graph.add(cx);
        let mut saved = graph.clone();
        cx.heap.checkpoint();
        for _ in 0..1000 {
            let reachable = graph.check_reachable(cx);
            let [from, to] = [(); 2].map(|()| reachable[rng.usize(..reachable.len())]);
            let side = rng.usize(..2);
            match rng.u8(..20) {
                0 => {
                    cx.heap.checkpoint();
                    saved = graph.clone();
                }
                1 => {
                    cx.heap.rollback();
                    graph = saved.clone();
                }
                2..5 => collect(&[graph.handles[0].into()], cx),
                5..9 => graph.link(from, side, to, cx),
                _ => {
                    let node = graph.add(cx);
                    graph.link(node, 0, graph.links[from][side], cx);
                    graph.link(from, side, node, cx);
                }
            }
        }
    }
}
