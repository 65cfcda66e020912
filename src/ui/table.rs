//! Lays out a table within a given width, measured in terminal columns.

use anstyle::Style;

use super::text::{fit, printable, width_of, wrap};

const GAP: usize = 2;
const NOTE_INDENT: &str = "  ";
const CONTINUATION_INDENT: &str = "    ";

pub struct Column {
    heading: &'static str,
    gives_way: bool,
}

impl Column {
    /// A column that is cut only when the flexible ones are down to their headings.
    pub const fn fixed(heading: &'static str) -> Self {
        Self { heading, gives_way: false }
    }

    /// A column that gives way when the table is too wide.
    pub const fn flexible(heading: &'static str) -> Self {
        Self { heading, gives_way: true }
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

/// The table as text for `print_raw`. A cell that had to be cut is repeated in full as a note.
pub fn render(columns: &[Column], rows: &[Row], width: usize) -> String {
    let widths = column_widths(columns, rows, width);
    let headings: Vec<_> = columns.iter().map(|column| Cell::plain(column.heading)).collect();
    let bold = Style::new().bold();
    let mut text = format!("{bold}{}{bold:#}\n", line(&headings, &widths));
    for row in rows {
        text += &(line(&row.cells, &widths) + "\n");
        for ((cell, column), &room) in row.cells.iter().zip(columns).zip(&widths) {
            if width_of(&cell.text) > room {
                text += &note(&column.heading.to_lowercase(), &cell.text, width);
            }
        }
        for (label, content) in &row.notes {
            text += &note(label, &printable(content), width);
        }
    }
    text
}

/// Takes from the widest flexible column until the table fits, and then from the widest of all.
fn column_widths(columns: &[Column], rows: &[Row], width: usize) -> Vec<usize> {
    let natural_width = |(index, column): (usize, &Column)| {
        let cells = rows.iter().filter_map(|row| row.cells.get(index));
        cells.map(|cell| width_of(&cell.text)).fold(width_of(column.heading), usize::max)
    };
    let mut widths: Vec<usize> = columns.iter().enumerate().map(natural_width).collect();
    let room = width.saturating_sub(GAP * columns.len().saturating_sub(1));
    for _ in room..widths.iter().sum() {
        let has_slack = |i: usize| columns[i].gives_way && widths[i] > width_of(columns[i].heading);
        if let Some(widest) = (0..widths.len()).max_by_key(|&i| (has_slack(i), widths[i])) {
            widths[widest] -= 1;
        }
    }
    widths
}

fn line(cells: &[Cell], widths: &[usize]) -> String {
    let (mut line, mut padding) = (String::new(), 0);
    for (Cell { text, style }, &width) in cells.iter().zip(widths) {
        let text = fit(text, width);
        // Padding is written only before text, so that no line ends in spaces.
        if !text.is_empty() {
            line += &format!("{}{style}{text}{style:#}", " ".repeat(std::mem::take(&mut padding)));
        }
        padding += width + GAP - width_of(&text);
    }
    line
}

fn note(label: &str, content: &str, width: usize) -> String {
    let note = format!("{label}: {content}");
    let lines = wrap(&note, width.saturating_sub(CONTINUATION_INDENT.len()));
    format!("{NOTE_INDENT}{}\n", lines.join(&format!("\n{CONTINUATION_INDENT}")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::properties::{awkward_text, seeded};

    const COLUMNS: [Column; 3] =
        [Column::flexible("NODE"), Column::fixed("STATE"), Column::flexible("HOLDER")];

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
