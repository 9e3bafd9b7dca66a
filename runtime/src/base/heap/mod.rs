//! Strings, collections and objects, behind `Copy` handles that are collected between bars.
//!
//! Every collection and object is one slot of [`Value`]s, so none of this code is generic.

mod collect;
mod copies;
pub(crate) mod items;
pub(crate) mod keys;
pub(crate) mod recent;
mod rollback;
pub(crate) mod slot;
mod texts;

use std::{fmt, mem};

use crate::base::value::{Array, Matrix, Object, Str, Value};
pub use collect::{OuterScope, Tracer};
pub use copies::snapshot;
pub use rollback::escape_rollback;
use slot::{FIRST_EPOCH, READ_ONLY, SLOT_BYTES, Slot, SlotShape};
use texts::StringTable;

/// The maximum number of elements in an array or a matrix, as on TradingView.
pub const MAX_ELEMENTS: usize = 100_000;
/// The maximum number of characters in a string, as on TradingView.
pub const MAX_CHARACTERS: usize = 40_960;
pub const DEFAULT_MEMORY_CAP: usize = 1 << 30;

pub struct Heap {
    /// Indexed by handle. Slot 0 stands for na: it is empty and read-only, so fast paths miss it.
    pub(crate) slots: Vec<Slot>,
    free: Vec<u32>,
    pub(crate) texts: StringTable,
    /// The bytes that survived the last collection, plus those allocated since.
    used_bytes: usize,
    /// A collection is due once `used_bytes` exceeds this.
    collect_at: usize,
    memory_cap: usize,
    needs_maintenance: bool,
    tracer: Tracer,
    /// Snapshots to fill when the bar ends.
    pending_snapshots: Vec<u32>,
    /// Rises with each checkpoint. A slot is copied to the undo log before its first change in an epoch.
    epoch: u32,
    /// Slots as they were at the checkpoint, for those that have changed since.
    undo_log: Vec<(u32, Slot)>,
    /// Rises with each nested run, to tell that run's allocations from those that existed before it.
    generation: u32,
    scope: collect::GcScope,
    /// Working space for built-ins, so that they do not allocate.
    scratch: Vec<Value>,
}

impl Heap {
    /// A heap in which `Str::literal(i)` is `literals[i]`. The literals must be distinct and not empty.
    pub fn new(literals: &[&str]) -> Self {
        Self::with_texts(StringTable::new(literals), DEFAULT_MEMORY_CAP)
    }

    fn with_texts(texts: StringTable, memory_cap: usize) -> Self {
        Self {
            slots: vec![Slot::default()],
            free: Vec::new(),
            texts,
            used_bytes: 0,
            collect_at: collect::collection_threshold(0, 0, memory_cap),
            memory_cap,
            needs_maintenance: false,
            tracer: Tracer::default(),
            pending_snapshots: Vec::new(),
            epoch: FIRST_EPOCH,
            undo_log: Vec::new(),
            generation: 0,
            scope: collect::GcScope::default(),
            scratch: Vec::new(),
        }
    }

    /// Forgets everything but the literals and the memory cap, ready for another job.
    pub fn reset(&mut self) {
        self.texts.reset();
        *self = Self::with_texts(mem::take(&mut self.texts), self.memory_cap);
    }

    /// Makes the run fail as soon as the heap holds more than `bytes`, even within a bar.
    pub fn set_memory_cap(&mut self, bytes: usize) {
        self.memory_cap = bytes;
        self.collect_at = collect::collection_threshold(self.used_bytes, 0, bytes);
    }

    /// The bytes in use, including garbage that is not yet collected.
    pub fn bytes(&self) -> usize {
        self.used_bytes
    }

    #[inline]
    pub fn text(&self, handle: Str) -> &str {
        self.texts.get(handle)
    }

    #[inline(never)]
    pub fn intern(&mut self, text: &str) -> Str {
        if text.len() > MAX_CHARACTERS && text.encode_utf16().count() > MAX_CHARACTERS {
            fail!("a string cannot be longer than {MAX_CHARACTERS} characters");
        }
        let (handle, new_bytes) = self.texts.intern(text, self.generation);
        self.add_used_bytes(new_bytes);
        handle
    }

    /// Keeps a string for the rest of the run, so that its handle can key a cache.
    pub fn pin(&mut self, handle: Str) {
        self.texts.pin(handle);
    }

    pub fn new_array(&mut self, values: &[Value]) -> Array {
        check_elements(values.len(), "array");
        Array(self.allocate(SlotShape::Array, values))
    }

    /// The elements of an array. `function` is the built-in that the error names if the array is na.
    #[inline]
    pub fn items(&self, array: Array, function: &str) -> &[Value] {
        let slot = self.slot(array.0);
        match slot.shape {
            SlotShape::Array => &slot.items,
            SlotShape::Slice(slice) => {
                &self.slots[slice.root as usize].items[self.slice_range(slice, function)]
            }
            _ => fail_na(function, "array"),
        }
    }

    /// The cells of a matrix. `function` is the built-in that the error names if the matrix is na.
    #[inline]
    pub fn matrix_view(&self, matrix: Matrix, function: &str) -> MatrixView<'_> {
        let slot = self.slot(matrix.0);
        let SlotShape::Matrix { rows, columns } = slot.shape else { fail_na(function, "matrix") };
        MatrixView { rows, columns, cells: &slot.items }
    }

    /// An object with no `varip` field.
    pub fn new_object(&mut self, fields: &[Value]) -> Object {
        Object(self.allocate(SlotShape::Object { varip_fields: 0 }, fields))
    }

    /// The fields of an object. An na object has none.
    #[inline]
    pub fn fields(&self, object: Object) -> &[Value] {
        &self.slots[object.0 as usize].items
    }

    /// The slot to read for a handle: until the bar ends, a snapshot shows its source.
    #[inline]
    pub(crate) fn slot(&self, id: u32) -> &Slot {
        let slot = &self.slots[id as usize];
        if let SlotShape::Pending { source } = slot.shape { &self.slots[source as usize] } else { slot }
    }

    /// The handle of the slot that [`Self::slot`] returns for `id`.
    pub(crate) fn resolve_snapshot(&self, id: u32) -> u32 {
        if let SlotShape::Pending { source } = self.slots[id as usize].shape { source } else { id }
    }

    /// Calls `work` with an empty list whose memory is reused between calls.
    #[inline]
    pub(crate) fn with_scratch<T>(&mut self, work: impl FnOnce(&mut Self, &mut Vec<Value>) -> T) -> T {
        let mut scratch = mem::take(&mut self.scratch);
        scratch.clear();
        let result = work(self, &mut scratch);
        self.scratch = scratch;
        result
    }

    /// A new array of the values that `write` appends.
    pub fn build_array(&mut self, write: impl FnOnce(&Self, &mut Vec<Value>)) -> Array {
        self.with_scratch(|heap, values| {
            write(heap, values);
            heap.new_array(values)
        })
    }

    /// The range of a slice in the array that owns its elements. Ends the run if that array has become too
    /// short.
    #[inline(never)]
    pub(crate) fn slice_range(&self, slice: slot::ArraySlice, function: &str) -> std::ops::Range<usize> {
        let span = slice.from as usize..(slice.from + slice.size) as usize;
        let size = self.slots[slice.root as usize].items.len();
        if span.end > size {
            fail!(
                "{function}: the slice ends at index {}, but its array has shrunk to size {size}",
                span.end
            );
        }
        span
    }

    pub(crate) fn allocate(&mut self, shape: SlotShape, values: &[Value]) -> u32 {
        self.allocate_with(shape, |items| items.extend_from_slice(values))
    }

    /// Allocates a slot whose items are those that `write` appends.
    #[inline(always)]
    pub(crate) fn allocate_with(&mut self, shape: SlotShape, write: impl FnOnce(&mut Vec<Value>)) -> u32 {
        let id = self.free.pop().unwrap_or_else(|| self.add_slot());
        let slot = &mut self.slots[id as usize];
        slot.items.refill(write);
        slot.shape = shape;
        slot.saved_in = self.epoch;
        slot.generation = self.generation;
        let bytes = SLOT_BYTES + slot.items.bytes();
        self.add_used_bytes(bytes);
        id
    }

    /// Allocates a slot that has no items of its own and refers to another slot's.
    pub(crate) fn allocate_view(&mut self, shape: SlotShape, read_only: bool) -> u32 {
        let id = self.allocate(shape, &[]);
        let slot = &mut self.slots[id as usize];
        if read_only {
            slot.saved_in = READ_ONLY;
        }
        let freed = mem::take(&mut slot.items).bytes();
        self.subtract_used_bytes(freed);
        id
    }

    /// Applies a `change` that may allocate to a slot, and updates the count of bytes in use.
    pub(crate) fn grow(&mut self, id: u32, function: &str, change: impl FnOnce(&mut Slot)) {
        let slot = self.writable(id, function);
        let before = slot.bytes();
        change(slot);
        let after = slot.bytes();
        self.subtract_used_bytes(before);
        self.add_used_bytes(after);
    }

    fn subtract_used_bytes(&mut self, bytes: usize) {
        self.used_bytes = self.used_bytes.saturating_sub(bytes);
    }

    #[cold]
    fn add_slot(&mut self) -> u32 {
        self.slots.push(Slot::default());
        (self.slots.len() - 1) as u32
    }

    #[inline]
    fn add_used_bytes(&mut self, bytes: usize) {
        self.used_bytes += bytes;
        if self.used_bytes > self.collect_at {
            self.ask_for_collection();
        }
    }

    #[cold]
    fn ask_for_collection(&mut self) {
        self.needs_maintenance = true;
        if self.used_bytes > self.memory_cap {
            let megabytes = self.memory_cap.div_ceil(1 << 20);
            fail!("the script's collections, objects and strings need more than {megabytes} MB of memory");
        }
    }
}

/// A read-only view of a matrix.
#[derive(Clone, Copy)]
pub struct MatrixView<'heap> {
    pub rows: usize,
    pub columns: usize,
    /// The cells in row-major order.
    pub cells: &'heap [Value],
}

impl<'heap> MatrixView<'heap> {
    pub fn row(self, row: usize) -> &'heap [Value] {
        &self.cells[row * self.columns..][..self.columns]
    }

    pub(crate) fn column(self, column: usize) -> impl Iterator<Item = Value> {
        (0..self.rows).map(move |row| self.cells[row * self.columns + column])
    }

    pub(crate) fn number(self, row: usize, column: usize) -> f64 {
        self.cells[row * self.columns + column].into()
    }
}

/// The size, as in `2x3`.
impl fmt::Display for MatrixView<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}x{}", self.rows, self.columns)
    }
}

pub(crate) fn check_elements(count: usize, function: &str) {
    if count > MAX_ELEMENTS {
        fail!("{function}: {count} elements are more than the limit of {MAX_ELEMENTS}");
    }
}

#[cold]
pub(crate) fn fail_na(function: &str, kind: &str) -> ! {
    fail!("{function}: the {kind} is na")
}
