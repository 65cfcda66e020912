//! Lays out a table within a given width, measured in terminal columns.

use anstyle::Style;

use super::text::{fit, keep_end, printable, truncate, width_of, wrap};

const GAP: usize = 2;
const NOTE_INDENT: &str = "  ";
const CONTINUATION_INDENT: &str = "    ";

pub struct Column {
    heading: &'static str,
    /// It gets narrower than this only once no other column has room to spare.
    enough: usize,
    overflow: Overflow,
}

/// What becomes of a cell that is wider than its column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    CutEnd,
    CutStart,
    /// It is cut in the middle, and repeated in full under the row.
    Repeat,
    /// It is printed under the row instead.
    MoveBelow,
}

impl Column {
    pub const fn new(heading: &'static str, enough: usize, overflow: Overflow) -> Self {
        Self { heading, enough, overflow }
    }

    fn cut(&self, text: &str, width: usize) -> String {
        match self.overflow {
            Overflow::CutEnd => truncate(text, width),
            Overflow::CutStart => keep_end(text, width),
            Overflow::Repeat => fit(text, width),
            Overflow::MoveBelow if width_of(text) > width => String::new(),
            Overflow::MoveBelow => text.to_owned(),
        }
    }
}

/// Text in cells and notes is made printable here.
#[derive(Default)]
pub struct Row {
    /// Missing cells at the end are blank.
    pub cells: Vec<Cell>,
    /// Printed in full under the row, as `label: text`.
    pub notes: Vec<(&'static str, String)>,
}

pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::styled(text, Style::new())
    }

    pub fn styled(text: impl AsRef<str>, style: Style) -> Self {
        Self { text: printable(text.as_ref()), style }
    }
}

/// The table as text for `print_raw`.
pub fn render(columns: &[Column], rows: &[Row], width: usize) -> String {
    let widths = column_widths(columns, rows, width);
    let heading = |column: &Column| Cell::styled(column.heading, Style::new().bold());
    let mut text = line(columns, &columns.iter().map(heading).collect::<Vec<_>>(), &widths);
    for row in rows {
        text += &line(columns, &row.cells, &widths);
        for ((cell, column), &room) in row.cells.iter().zip(columns).zip(&widths) {
            let goes_below = matches!(column.overflow, Overflow::Repeat | Overflow::MoveBelow);
            if goes_below && width_of(&cell.text) > room {
                text += &note(&column.heading.to_lowercase(), &cell.text, cell.style, width);
            }
        }
        for (label, content) in &row.notes {
            text += &note(label, &printable(content), Style::new(), width);
        }
    }
    text
}

/// Whether no cell would be cut or moved.
pub fn fits(columns: &[Column], rows: &[Row], width: usize) -> bool {
    column_widths(columns, rows, width) == column_widths(columns, rows, usize::MAX)
}

/// Shares out `width` twice, since a cell that moves below its row leaves its room to the others.
fn column_widths(columns: &[Column], rows: &[Row], width: usize) -> Vec<usize> {
    let widest = |index: usize, limit: usize| {
        let cells = rows.iter().filter_map(|row| row.cells.get(index));
        let widths = cells.map(|cell| width_of(&cell.text)).filter(|width| *width <= limit);
        widths.fold(width_of(columns[index].heading), usize::max)
    };
    let first = shrink(columns, (0..columns.len()).map(|i| widest(i, usize::MAX)).collect(), width);
    let staying = |i: usize| {
        widest(i, if columns[i].overflow == Overflow::MoveBelow { first[i] } else { usize::MAX })
    };
    shrink(columns, (0..columns.len()).map(staying).collect(), width)
}

/// Takes from the column that has most to spare until the table fits, and then from the widest.
fn shrink(columns: &[Column], mut widths: Vec<usize>, width: usize) -> Vec<usize> {
    let room = width.saturating_sub(GAP * columns.len().saturating_sub(1));
    for _ in room..widths.iter().sum() {
        let spare = |i: usize| widths[i].saturating_sub(columns[i].enough);
        if let Some(giver) = (0..widths.len()).max_by_key(|&i| (spare(i), widths[i])) {
            widths[giver] -= 1;
        }
    }
    widths
}

fn line(columns: &[Column], cells: &[Cell], widths: &[usize]) -> String {
    let (mut line, mut padding) = (String::new(), 0);
    for ((column, Cell { text, style }), &width) in columns.iter().zip(cells).zip(widths) {
        let text = column.cut(text, width);
        // Padding is written only before text, so that no line ends in spaces.
        if !text.is_empty() {
            line += &format!("{}{style}{text}{style:#}", " ".repeat(std::mem::take(&mut padding)));
        }
        padding += width + GAP - width_of(&text);
    }
    line + "\n"
}

fn note(label: &str, content: &str, style: Style, width: usize) -> String {
    let note = format!("{label}: {content}");
    let lines = wrap(&note, width.saturating_sub(CONTINUATION_INDENT.len()));
    format!("{NOTE_INDENT}{style}{}{style:#}\n", lines.join(&format!("\n{CONTINUATION_INDENT}")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::properties::{awkward_text, seeded};

    const COLUMNS: [Column; 3] = [
        Column::new("NODE", 4, Overflow::CutEnd),
        Column::new("STATE", 15, Overflow::MoveBelow),
        Column::new("HOLDER", 6, Overflow::Repeat),
    ];

    fn shown(rows: &[Row], width: usize) -> String {
        anstream::adapter::strip_str(&render(&COLUMNS, rows, width)).to_string()
    }

    fn row(cells: &[impl AsRef<str>]) -> Row {
        Row { cells: cells.iter().map(Cell::plain).collect(), ..Row::default() }
    }

    #[test]
    fn flexible_columns_give_way_and_what_is_cut_is_repeated() {
        let rows = [row(&["日本", "unreachable", "ops@laptop:blue-green"]), row(&["db", "free"])];
        insta::assert_snapshot!(shown(&rows, 34), @"
        NODE  STATE        HOLDER
        日本  unreachable  ops@lap…e-green
          holder: ops@laptop:blue-green
        db    free
        ");
    }

    #[test]
    fn a_cell_that_moves_below_its_row_leaves_its_room_to_the_others() {
        let rows = [row(&["database", "old, 1 waiting, not well", "ann"]), row(&["web", "free"])];
        insta::assert_snapshot!(shown(&rows, 29), @"
        NODE      STATE  HOLDER
        database         ann
          state: old, 1 waiting,
            not well
        web       free
        ");
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn no_line_is_wider_than_the_table(
            cells in prop::collection::vec(prop::collection::vec(awkward_text(), 0..=3), 1..3),
            note in awkward_text(),
            width in 10..100usize,
        ) {
            let with_note = |cells: &Vec<String>| Row { notes: vec![("why", note.clone())], ..row(cells) };
            let rows: Vec<_> = cells.iter().map(with_note).collect();
            for line in shown(&rows, width).lines() {
                prop_assert!(width_of(line) <= width, "{line:?}");
            }
        }

        #[test]
        fn a_column_starts_under_its_heading(node in awkward_text(), width in 30..100usize) {
            let table = shown(&[row(&[node.as_str(), "<state>", "ann"])], width);
            let start = |text| table.lines().find_map(|line| Some(width_of(line.split_once(text)?.0)));
            prop_assert_eq!(start("<state>"), start("STATE"));
        }
    }
}
