//! The last table of `explain`: the targets of one pod.

use super::table::{Row, aligned};
use super::text::{GREEN, RED};
use crate::engine::rules::scrape::Scrape;
use crate::objects::text::inline;

pub fn target_table(pod: &str, targets: &[Scrape]) -> String {
    if targets.is_empty() {
        return format!("No job that is known makes a target of {}.", inline(pod));
    }
    let header = ["SCRAPER", "JOB", "SERVICE", "PORT", "PATH"];
    let mut rows = vec![Row::header(header.map(String::from))];
    for Scrape { scraper, job, port, path, service, unsure, is_double } in targets {
        let (verdict, style) = match (unsure, is_double) {
            (true, _) => ("unsure: a rule reads what is not known", RED),
            (false, true) => ("more than once", RED),
            (false, false) => ("once", GREEN),
        };
        let service = service.as_deref().unwrap_or("-");
        let cells = [scraper, job, service, &port.to_string(), path];
        rows.push(Row::new(cells.map(String::from), verdict, style));
    }
    aligned(&rows).trim_end().into()
}
