//! Finds a shortest path over eight neighbours, with A* on jump points.
//!
//! A shortest path can always be drawn so that it turns only beside an obstacle's corner, and takes its
//! diagonal steps before its straight ones in between. So only those corners enter the search, and the
//! open floor between them costs a scan of a bitmap.

use pathfinding::prelude::astar;

use super::{
    bitmap::{Bitmap, Cell},
    free_space::FreeSpace,
};

/// 19601 / 13860 is the square root of two to eight places.
const STRAIGHT: u64 = 13_860;
const DIAGONAL: u64 = 19_601;

/// A cell and the direction from which the path enters it, which is `(0, 0)` at the start.
type JumpPoint = (Cell, Cell);

/// The cells from `start` to `goal`, or `None` if there is no way.
///
/// `check` runs at every step of the search, and its error ends it.
pub fn shortest_path<E>(
    space: &FreeSpace,
    start: Cell,
    goal: Cell,
    mut check: impl FnMut() -> Result<(), E>,
) -> Result<Option<Vec<Cell>>, E> {
    let mut verdict = Ok(());
    let found = astar(
        &(start, (0, 0)),
        |&point| successors(space, point, goal),
        |&(cell, _)| distance(cell, goal),
        |&(cell, _)| {
            verdict = check();
            verdict.is_err() || cell == goal
        },
    );
    verdict?;
    Ok(found.map(|(points, _)| {
        let (mut cells, mut at) = (vec![start], start);
        for (to, _) in points {
            while at != to {
                at = (at.0 + (to.0 - at.0).signum(), at.1 + (to.1 - at.1).signum());
                cells.push(at);
            }
        }
        cells
    }))
}

/// The cost between two cells with nothing in the way.
fn distance(from: Cell, to: Cell) -> u64 {
    let (dx, dy) = (from.0.abs_diff(to.0), from.1.abs_diff(to.1));
    u64::from(dx.min(dy)) * DIAGONAL + u64::from(dx.abs_diff(dy)) * STRAIGHT
}

fn successors(space: &FreeSpace, (from, entry): JumpPoint, goal: Cell) -> Vec<(JumpPoint, u64)> {
    let mut found = Vec::new();
    let mut add = |cell, direction| found.push(((cell, direction), distance(from, cell)));
    let mut follow = |(dx, dy): Cell| {
        if dx == 0 || dy == 0 {
            if let Some(cell) = jump(space, from, (dx, dy), goal) {
                add(cell, (dx, dy));
            }
            return;
        }
        let mut at = from;
        while space.can_step(at, (dx, dy)) {
            at = (at.0 + dx, at.1 + dy);
            if at == goal {
                return add(at, (dx, dy));
            }
            for direction in [(dx, 0), (0, dy)] {
                if let Some(cell) = jump(space, at, direction, goal) {
                    add(cell, direction);
                }
            }
        }
    };
    if entry == (0, 0) {
        for (dx, dy) in [(1, 0), (0, 1), (-1, 0), (0, -1)] {
            follow((dx, dy));
            follow((dx - dy, dy + dx));
        }
    } else {
        follow(entry);
        for side in [(entry.1, entry.0), (-entry.1, -entry.0)] {
            let beside = (from.0 + side.0, from.1 + side.1);
            if space.is_free(beside) && !space.is_free((beside.0 - entry.0, beside.1 - entry.1)) {
                follow(side);
                follow((entry.0 + side.0, entry.1 + side.1));
            }
        }
    }
    found
}

/// The next jump point along a row or a column.
fn jump(space: &FreeSpace, from: Cell, (dx, dy): Cell, goal: Cell) -> Option<Cell> {
    let flip = |(x, y)| (y, x);
    match dy {
        0 => jump_along_row(&space.rows, from, dx, goal),
        _ => jump_along_row(&space.columns, flip(from), dy, flip(goal)).map(flip),
    }
}

/// The goal, or the first cell beside which a wall ends, unless an obstacle comes before them.
fn jump_along_row(free: &Bitmap, (mut x, y): Cell, step: i32, goal: Cell) -> Option<Cell> {
    loop {
        let openings = |row| {
            let side = free.ahead((x, row), step);
            side & !(side << 1)
        };
        let goal_bit = match (goal.0 - x) * step {
            offset @ 0..64 if goal.1 == y => 1 << offset,
            _ => 0,
        };
        // Bit 0 is where the scan stands, and has been judged already.
        let stops = (!free.ahead((x, y), step) | openings(y - 1) | openings(y + 1) | goal_bit) & !1;
        if stops != 0 {
            let cell = (x + step * stops.trailing_zeros() as i32, y);
            return free.get(cell).then_some(cell);
        }
        x += step * 63;
    }
}

#[cfg(test)]
mod tests {
    use pathfinding::prelude::dijkstra;

    use super::{super::bitmap::tests::random, *};

    fn neighbours(space: &FreeSpace, cell: Cell) -> impl Iterator<Item = (Cell, u64)> + '_ {
        (0..9)
            .map(|index| (index % 3 - 1, index / 3 - 1))
            .filter(move |&step| step != (0, 0) && space.can_step(cell, step))
            .map(move |step| ((cell.0 + step.0, cell.1 + step.1), distance((0, 0), step)))
    }

    #[test]
    fn paths_are_as_short_as_those_of_a_search_through_every_cell() {
        let mut rng = fastrand::Rng::with_seed(2);
        let (mut joined, mut apart) = (0, 0);
        for _ in 0..300 {
            let space = FreeSpace::new(random(&mut rng, 0.5));
            let mut pick = || {
                (
                    rng.i32(0..space.columns.height()),
                    rng.i32(0..space.rows.height()),
                )
            };
            let (start, goal) = (pick(), pick());
            if !space.is_free(start) {
                continue;
            }
            let expected = dijkstra(&start, |&cell| neighbours(&space, cell), |&c| c == goal);
            let path = shortest_path(&space, start, goal, || Ok::<_, ()>(())).unwrap();
            let cost = path.map(|cells| {
                assert_eq!((cells[0], cells[cells.len() - 1]), (start, goal));
                let step = |pair: &[Cell]| neighbours(&space, pair[0]).find(|n| n.0 == pair[1]);
                cells.windows(2).map(|pair| step(pair).unwrap().1).sum()
            });
            assert_eq!(cost, expected.map(|(_, cost)| cost));
            assert_eq!(cost.is_some(), space.region(start) == space.region(goal));
            *(if cost.is_some() {
                &mut joined
            } else {
                &mut apart
            }) += 1;
        }
        assert!(joined > 100 && apart > 20, "{joined} and {apart}");
    }

    #[test]
    fn an_error_from_the_check_ends_the_search_at_that_step() {
        let posts: Vec<_> = (0..201 * 201).map(|index| index % 7 != 3).collect();
        let space = FreeSpace::new(Bitmap::new(&posts, 201, |is_free| is_free));
        let mut steps = 0;
        let outcome = shortest_path(&space, (0, 0), (200, 200), || {
            steps += 1;
            (steps < 20).then_some(()).ok_or("canceled")
        });
        assert_eq!((outcome, steps), (Err("canceled"), 20));
    }
}
