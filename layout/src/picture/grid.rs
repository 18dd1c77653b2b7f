//! What each cell of a picture holds, for tables and SVG alike.

use core::fmt::{self, Display, Write};

use super::{MAX_SIDE, Picture, Subject};
use crate::algebra::shared_access::{BANK_BITS, BANKS};
use crate::algebra::vector::lies_in_runs;
use crate::algebra::{DynLayout, Nested, SharedAccess};
use crate::message;

/// The rows or the columns.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    /// In elements.
    extent: usize,
    /// The elements in a cell.
    pub(super) step: usize,
}

impl Axis {
    pub(super) fn shown(&self) -> usize {
        (self.extent / self.step).min(MAX_SIDE)
    }

    /// The coordinate at the last cell shown.
    pub(super) fn last(&self) -> usize {
        self.shown().saturating_sub(1) * self.step
    }
}

#[derive(Clone, Copy)]
pub(super) enum Label {
    Nobody,
    Offset(usize),
    Owner {
        thread: usize,
        value: usize,
        shared: bool,
    },
    Banks {
        first: usize,
        count: usize,
    },
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Nobody => f.write_str("."),
            Self::Offset(number)
            | Self::Banks {
                first: number,
                count: 1,
            } => write!(f, "{number}"),
            Self::Banks { first, count } => write!(f, "{first}-{}", first + count - 1),
            Self::Owner {
                thread,
                value,
                shared,
            } => write!(f, "T{thread}{}V{value}", if shared { "+" } else { "" }),
        }
    }
}

pub(super) struct Cell {
    pub(super) label: Label,
    /// Whether the worst phase of an access touches it.
    pub(super) marked: bool,
}

/// The lowest `thread * values + value` that holds an element.
#[derive(Clone, Copy)]
struct Owner {
    order: u32,
    shared: bool,
}

pub(super) struct Grid<'a> {
    picture: &'a Picture,
    pub(super) rows: Axis,
    pub(super) columns: Axis,
    owners: [[Option<Owner>; MAX_SIDE]; MAX_SIDE],
    /// The vectors of the worst phase, as offsets before the swizzle divided by their length.
    marked: [Option<usize>; BANKS],
}

impl<'a> Grid<'a> {
    pub(super) fn new(picture: &'a Picture) -> Self {
        let layout = picture.tile.layout();
        let (down, across) = match layout.rank() {
            0 | 1 => (DynLayout::leaf(1, 0), *layout),
            _ => (layout.mode(0), layout.modes_from(1)),
        };
        let axis = |mode: DynLayout| Axis {
            extent: if layout.size() == 0 { 0 } else { mode.size() },
            step: 1,
        };
        let mut grid = Self {
            picture,
            rows: axis(down),
            columns: axis(across),
            owners: [[None; MAX_SIDE]; MAX_SIDE],
            marked: [None; BANKS],
        };
        match &picture.subject {
            Subject::Owners(thread_values) => grid.find_owners(thread_values),
            Subject::Conflicts(access, conflicts) => {
                if lies_in_runs(&across, &down, access.vector()) {
                    grid.columns.step = access.vector();
                } else if lies_in_runs(&down, &across, access.vector()) {
                    grid.rows.step = access.vector();
                }
                grid.mark_phase(access, conflicts.worst_phase);
            }
            Subject::Offsets { .. } | Subject::Banks { .. } => {}
        }
        grid
    }

    fn find_owners(&mut self, thread_values: &DynLayout) {
        let values = thread_values.modes_from(1).size();
        for order in 0..thread_values.size() {
            let threads = thread_values.size() / values;
            let index = thread_values.offset(order / values + order % values * threads);
            let (row, column) = (index % self.rows.extent, index / self.rows.extent);
            match self.owners.get_mut(row).and_then(|row| row.get_mut(column)) {
                Some(Some(owner)) => owner.shared = true,
                Some(nobody) => {
                    *nobody = Some(Owner {
                        order: order as u32,
                        shared: false,
                    })
                }
                None => {}
            }
        }
    }

    fn mark_phase(&mut self, access: &SharedAccess, (first, value): (usize, usize)) {
        let threads = access.thread_values.mode(0).size();
        for (mark, thread) in self
            .marked
            .iter_mut()
            .zip(first..threads)
            .take(access.phase_threads())
        {
            let index = access.thread_values.offset(thread + value * threads);
            *mark = Some(self.picture.tile.layout().offset(index) / access.vector());
        }
    }

    pub(super) fn cell(&self, row: usize, column: usize) -> Cell {
        let tile = &self.picture.tile;
        let index = row * self.rows.step + column * self.columns.step * self.rows.extent;
        let banks = |element_bits: usize| Label::Banks {
            first: tile.offset(index) % (BANKS * BANK_BITS) * element_bits / BANK_BITS % BANKS,
            count: (element_bits * self.rows.step * self.columns.step).div_ceil(BANK_BITS),
        };
        let mut marked = false;
        let label = match &self.picture.subject {
            Subject::Offsets { start } => {
                Label::Offset(tile.swizzle().apply(start + tile.layout().offset(index)))
            }
            Subject::Banks { element_bits } => banks(*element_bits),
            Subject::Conflicts(access, _) => {
                marked = self
                    .marked
                    .contains(&Some(tile.layout().offset(index) / access.vector()));
                banks(access.element_bits)
            }
            Subject::Owners(thread_values) => match self.owners[row][column] {
                Some(Owner { order, shared }) => {
                    let values = thread_values.modes_from(1).size();
                    Label::Owner {
                        thread: order as usize / values,
                        value: order as usize % values,
                        shared,
                    }
                }
                None => Label::Nobody,
            },
        };
        Cell { label, marked }
    }

    /// Every cell with its row and column, a row at a time.
    pub(super) fn cells(&self) -> impl Iterator<Item = (usize, usize, Cell)> {
        let columns = self.columns.shown();
        (0..self.rows.shown() * columns).map(move |i| {
            (
                i / columns,
                i % columns,
                self.cell(i / columns, i % columns),
            )
        })
    }

    /// The layout that is drawn.
    pub(super) fn title(&self) -> &dyn Display {
        match &self.picture.subject {
            Subject::Owners(thread_values) => thread_values,
            _ => &self.picture.tile,
        }
    }

    /// What the cells mean, where they are not the title's own offsets.
    pub(super) fn legend(&self) -> Option<impl Display> {
        let legend = fmt::from_fn(|f| match &self.picture.subject {
            Subject::Offsets { start } => write!(f, "from offset {start}"),
            Subject::Owners(_) => {
                let shape = message!("{}", Nested::shape(self.picture.tile.layout()));
                write!(f, "thread and value in a tile {}", shape.as_str())
            }
            Subject::Banks { element_bits } => write!(f, "banks of {element_bits}-bit elements"),
            Subject::Conflicts(access, conflicts) => {
                write!(
                    f,
                    "banks of {}-bit accesses: {conflicts}",
                    access.element_bits * access.vector()
                )
            }
        });
        (!matches!(self.picture.subject, Subject::Offsets { start: 0 })).then_some(legend)
    }

    /// What is left out, if anything is.
    pub(super) fn omission(&self) -> Option<impl Display> {
        let (rows, columns) = (self.rows.extent, self.columns.extent);
        let shown = (
            self.rows.shown() * self.rows.step,
            self.columns.shown() * self.columns.step,
        );
        (shown != (rows, columns)).then_some(fmt::from_fn(move |f| {
            write!(
                f,
                "the first {} x {} of {rows} x {columns} elements",
                shown.0, shown.1
            )
        }))
    }
}

/// The characters that `text` takes.
pub(super) fn width(text: &dyn Display) -> usize {
    struct Counter(usize);

    impl Write for Counter {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0 += text.len();
            Ok(())
        }
    }

    let mut counter = Counter(0);
    write!(counter, "{text}").map_or(0, |()| counter.0)
}
