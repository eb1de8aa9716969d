//! One bit for each cell of a grid, so that a scan along a row looks at 64 cells at once.

/// A column and a row.
pub type Cell = (i32, i32);

/// Every cell outside the grid reads as clear.
#[derive(Clone)]
pub struct Bitmap {
    width: i32,
    height: i32,
    words_per_row: usize,
    words: Vec<u64>,
}

impl Bitmap {
    /// Sets the bits of the values that pass `is_set`. `values` holds whole rows, and at least one.
    pub fn new<T: Copy>(values: &[T], width: usize, is_set: impl Fn(T) -> bool) -> Self {
        let pack = |values: &[T]| {
            let push = |word, &value| word << 1 | u64::from(is_set(value));
            values.iter().rev().fold(0, push)
        };
        let rows = values.chunks(width);
        Self {
            width: width as i32,
            height: rows.len() as i32,
            words_per_row: width.div_ceil(64),
            words: rows.flat_map(|row| row.chunks(64).map(pack)).collect(),
        }
    }

    pub fn height(&self) -> i32 {
        self.height
    }

    fn word(&self, index: i32, y: i32) -> u64 {
        if y as u32 >= self.height as u32 || index as usize >= self.words_per_row {
            return 0;
        }
        self.words[y as usize * self.words_per_row + index as usize]
    }

    pub fn get(&self, (x, y): Cell) -> bool {
        self.word(x >> 6, y) >> (x & 63) & 1 == 1
    }

    /// The 64 cells from `x` on, in the direction of `step`. Bit 0 is the cell at `x`.
    pub fn ahead(&self, (x, y): Cell, step: i32) -> u64 {
        if step < 0 {
            return self.ahead((x - 63, y), 1).reverse_bits();
        }
        let pair = u128::from(self.word((x >> 6) + 1, y)) << 64 | u128::from(self.word(x >> 6, y));
        (pair >> (x & 63)) as u64
    }

    /// The stretches of set cells in a row, from left to right.
    pub fn runs(&self, y: i32) -> impl Iterator<Item = std::ops::Range<i32>> + '_ {
        let skip = move |mut x: i32, flip: u64| loop {
            let count = (self.ahead((x, y), 1) ^ flip).trailing_zeros() as i32;
            x += count;
            if count < 64 || x >= self.width {
                return x;
            }
        };
        let mut end = 0;
        std::iter::from_fn(move || {
            let start = Some(skip(end, 0)).filter(|&start| start < self.width)?;
            end = skip(start, u64::MAX);
            Some(start..end)
        })
    }

    /// Clears every cell whose centre is within `radius` cells of a clear cell's centre.
    /// The edge of the grid clears nothing.
    pub fn eroded(&self, radius: f64) -> Self {
        let mut eroded = self.clone();
        let beyond_the_edge = !(u64::MAX >> (self.words_per_row as i32 * 64 - self.width));
        for (y, row) in self.words.chunks(self.words_per_row).enumerate() {
            let mut row = row.to_vec();
            row[self.words_per_row - 1] |= beyond_the_edge;
            // The disc widens towards its middle, so each row of it builds on the one before.
            let mut half_width = 0;
            for dy in (0..=radius as usize).rev() {
                while f64::from(half_width + 1).hypot(dy as f64) <= radius {
                    erode_by_one(&mut row);
                    half_width += 1;
                }
                for y in [y.checked_sub(dy), Some(y + dy)].into_iter().flatten() {
                    let target = eroded.words.iter_mut().skip(y * self.words_per_row);
                    target.zip(&row).for_each(|(word, kept)| *word &= kept);
                }
            }
        }
        eroded
    }

    /// The same grid with rows and columns exchanged.
    pub fn transposed(&self) -> Self {
        let words_per_row = (self.height as usize).div_ceil(64);
        let mut words = vec![0; words_per_row * self.width as usize];
        for block_y in 0..words_per_row {
            for block_x in 0..self.words_per_row {
                let row = |y| self.word(block_x as i32, (block_y * 64 + y) as i32);
                let first = block_x * 64 * words_per_row + block_y;
                let targets = words[first..].iter_mut().step_by(words_per_row);
                for (target, word) in targets.zip(transpose(std::array::from_fn(row))) {
                    *target = word;
                }
            }
        }
        Self {
            width: self.height,
            height: self.width,
            words_per_row,
            words,
        }
    }
}

fn erode_by_one(row: &mut [u64]) {
    let mut before = u64::MAX;
    for index in 0..row.len() {
        let (word, after) = (row[index], row.get(index + 1).map_or(u64::MAX, |&w| w));
        row[index] = word & (word << 1 | before >> 63) & (word >> 1 | after << 63);
        before = word;
    }
}

/// Swaps the two off-diagonal quarters of the block, then of each quarter, down to single bits.
fn transpose(mut block: [u64; 64]) -> [u64; 64] {
    for size in [32, 16, 8, 4, 2, 1] {
        let low_halves = u64::MAX / ((1 << size) + 1);
        for y in (0..64).filter(|y| y & size == 0) {
            let differing = (block[y] >> size ^ block[y + size]) & low_halves;
            block[y] ^= differing << size;
            block[y + size] ^= differing;
        }
    }
    block
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// A grid that is a few words wide, in which up to `density` of the cells are clear.
    pub fn random(rng: &mut fastrand::Rng, density: f64) -> Bitmap {
        let width = [1, 63, 64, 65, 128, rng.usize(2..150)][rng.usize(..6)];
        let density = density * rng.f64().powi(3);
        let cells = (0..width * rng.usize(1..80)).map(|_| rng.f64() >= density);
        Bitmap::new(&cells.collect::<Vec<_>>(), width, |is_set| is_set)
    }

    fn cells(bitmap: &Bitmap) -> impl Iterator<Item = Cell> + '_ {
        (0..bitmap.height).flat_map(|y| (0..bitmap.width).map(move |x| (x, y)))
    }

    #[test]
    fn operations_on_words_agree_with_those_on_single_cells() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..30 {
            let (bitmap, radius) = (random(&mut rng, 0.03), rng.f64() * 6.0);
            let (eroded, transposed) = (bitmap.eroded(radius), bitmap.transposed());
            let clear: Vec<_> = cells(&bitmap).filter(|&cell| !bitmap.get(cell)).collect();
            for (x, y) in cells(&bitmap) {
                let is_near = |c: &Cell| f64::from(c.0 - x).hypot((c.1 - y).into()) <= radius;
                assert_eq!(eroded.get((x, y)), !clear.iter().any(is_near));
                assert_eq!(transposed.get((y, x)), bitmap.get((x, y)));
            }
            let in_runs = |y| bitmap.runs(y).flatten().map(move |x| (x, y));
            let set = cells(&bitmap).filter(|&cell| bitmap.get(cell));
            assert!((0..bitmap.height).flat_map(in_runs).eq(set));
        }
    }
}
