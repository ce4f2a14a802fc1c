//! Aligned columns, with a coloured verdict at the end of each row.

use std::fmt::Write;

use anstyle::Style;

use super::text::BOLD;
use crate::objects::text::inline;

pub struct Row {
    cells: Vec<String>,
    verdict: String,
    style: Style,
}

impl Row {
    pub fn new(cells: impl IntoIterator<Item = String>, verdict: &str, style: Style) -> Self {
        let cells = cells.into_iter().map(|cell| inline(&cell)).collect();
        Self { cells, verdict: inline(verdict), style }
    }

    pub fn header(cells: impl IntoIterator<Item = String>) -> Self {
        Self::new(cells, "VERDICT", BOLD)
    }
}

pub fn aligned(rows: &[Row]) -> String {
    let mut widths = vec![0; rows.first().map_or(0, |header| header.cells.len())];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(&row.cells) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut table = String::new();
    for Row { cells, verdict, style } in rows {
        for (cell, width) in cells.iter().zip(&widths) {
            let _ = write!(table, "{cell:width$}  ");
        }
        let _ = writeln!(table, "{style}{verdict}{style:#}");
    }
    table
}
