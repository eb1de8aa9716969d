//! The cells where the robot's centre may be, and which of them connect.

use std::ops::Range;

use super::bitmap::{Bitmap, Cell};

pub struct FreeSpace {
    pub rows: Bitmap,
    /// `rows` transposed, so that a scan along a column is as quick as one along a row.
    pub columns: Bitmap,
    /// For each row, its free stretches from left to right, each with the number of its region.
    runs: Vec<Vec<(Range<i32>, u32)>>,
}

const UNLABELLED: u32 = 0;

impl FreeSpace {
    pub fn new(rows: Bitmap) -> Self {
        let unlabelled = |y| rows.runs(y).map(|run| (run, UNLABELLED)).collect();
        let mut space = Self {
            runs: (0..rows.height()).map(unlabelled).collect(),
            columns: rows.transposed(),
            rows,
        };
        let mut region = UNLABELLED;
        for y in 0..space.runs.len() {
            for index in 0..space.runs[y].len() {
                let (run, label) = &space.runs[y][index];
                if *label == UNLABELLED {
                    region += 1;
                    space.flood(y, run.clone(), region);
                }
            }
        }
        space
    }

    fn flood(&mut self, y: usize, columns: Range<i32>, region: u32) {
        let mut frontier = std::collections::VecDeque::from([(y, columns)]);
        while let Some((y, columns)) = frontier.pop_front() {
            let Some(row) = self.runs.get_mut(y) else {
                continue;
            };
            let first = row.partition_point(|(run, _)| run.end <= columns.start);
            let touching = row[first..].iter_mut();
            for (run, label) in touching.take_while(|(run, _)| run.start < columns.end) {
                if std::mem::replace(label, region) == UNLABELLED {
                    frontier.extend([y.wrapping_sub(1), y + 1].map(|y| (y, run.clone())));
                }
            }
        }
    }

    pub fn is_free(&self, cell: Cell) -> bool {
        self.rows.get(cell)
    }

    /// Whether the robot can move to a neighbouring cell. It never cuts a corner.
    pub fn can_step(&self, (x, y): Cell, (dx, dy): Cell) -> bool {
        self.is_free((x + dx, y + dy)) && self.is_free((x + dx, y)) && self.is_free((x, y + dy))
    }

    /// A number that two free cells share if, and only if, a path joins them.
    pub fn region(&self, (x, y): Cell) -> Option<u32> {
        let row = self.runs.get(usize::try_from(y).ok()?)?;
        let (run, region) = row.get(row.partition_point(|(run, _)| run.end <= x))?;
        run.contains(&x).then_some(*region)
    }

    /// The nearest free cell within `radius` cells, in `region` if one is given.
    pub fn nearest(&self, (x, y): Cell, radius: f64, region: Option<u32>) -> Option<Cell> {
        let rows = (0..).zip(&self.runs);
        rows.filter(|(row, _)| f64::from(y - row).abs() <= radius)
            .flat_map(|(row, runs)| runs.iter().map(move |run| (row, run)))
            .filter(|(_, (_, label))| region.is_none_or(|region| region == *label))
            .map(|(row, (run, _))| (x.clamp(run.start, run.end - 1), row))
            .map(|cell| (f64::from(cell.0 - x).hypot((cell.1 - y).into()), cell))
            .filter(|(distance, _)| *distance <= radius)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, cell)| cell)
    }
}
