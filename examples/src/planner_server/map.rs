//! An occupancy grid that has been checked, and its place in the world.

use std::sync::OnceLock;

use rclrs_lifecycle::{
    parameter_struct,
    prelude::*,
    ros_env::{geometry_msgs::msg::Point, nav_msgs::msg::OccupancyGrid},
};

use super::{
    bitmap::{Bitmap, Cell},
    frames::{frame_name, rotation},
    free_space::FreeSpace,
};
use crate::heading::yaw;

/// A square of 1 km at 5 cm.
const MOST_CELLS: u64 = 20_000 * 20_000;
const MOST_RADIUS_CELLS: f64 = 500.0;
const UNKNOWN: i8 = -1;

parameter_struct! {
    /// What blocks the robot.
    #[derive(Copy)]
    pub struct Obstacles {
        /// The distance that a path keeps from occupied cells, in metres.
        #[parameter(range(0.0..), read_only)]
        pub robot_radius: f64 = 0.1,
        /// The least map value that counts as occupied.
        #[parameter(range(1..=100), read_only)]
        pub lethal_cost_threshold: u8 = 100,
    }
}

pub struct Map {
    grid: OccupancyGrid,
    obstacles: Obstacles,
    resolution: f64,
    /// The sine and cosine of the origin's yaw.
    turn: (f64, f64),
    /// Without and with the unknown cells. The first plan that needs one works it out.
    free_spaces: [OnceLock<FreeSpace>; 2],
}

impl Map {
    pub fn new(grid: OccupancyGrid, obstacles: Obstacles) -> Result<Self> {
        let (info, values) = (&grid.info, grid.data.len());
        let (width, height, origin) = (info.width, info.height, &info.origin.position);
        let cells = u64::from(width) * u64::from(height);
        ensure!(
            cells == values as u64,
            "it is {width} x {height} cells but has {values} values"
        );
        ensure!(
            (1..=MOST_CELLS).contains(&cells),
            "it has {cells} cells, and must have 1 to {MOST_CELLS}"
        );
        // By way of its digits: 0.05 widened from 32 bits would put x = 1.0 into cell 19.
        let resolution: f64 = info.resolution.to_string().parse()?;
        ensure!(
            resolution.is_finite() && resolution > 0.0,
            "its resolution is {resolution}"
        );
        ensure!(
            obstacles.robot_radius / resolution <= MOST_RADIUS_CELLS,
            "robot_radius spans more than {MOST_RADIUS_CELLS} of its cells"
        );
        ensure!(
            origin.x.is_finite() && origin.y.is_finite(),
            "its origin is not finite"
        );
        ensure!(!grid.header.frame_id.is_empty(), "it has no frame_id");
        rotation(&info.origin.orientation).context("its origin")?;
        Ok(Self {
            turn: yaw(&info.origin.orientation).sin_cos(),
            resolution,
            obstacles,
            grid,
            free_spaces: Default::default(),
        })
    }

    pub fn frame(&self) -> &str {
        frame_name(&self.grid.header.frame_id)
    }

    /// A distance in cells, with a margin so that 0.15 m at 5 cm is not less than three.
    pub fn in_cells(&self, metres: f64) -> f64 {
        metres / self.resolution + 1e-9
    }

    pub fn robot_radius(&self) -> f64 {
        self.obstacles.robot_radius
    }

    /// The cell that holds a point, if the map does.
    pub fn cell(&self, point: &Point) -> Option<Cell> {
        let (info, (sin, cos)) = (&self.grid.info, self.turn);
        let origin = &info.origin.position;
        let (dx, dy) = (point.x - origin.x, point.y - origin.y);
        let index = |metres, count: u32| {
            let cells = self.in_cells(metres);
            (0.0..count.into()).contains(&cells).then_some(cells as i32)
        };
        index(cos * dx + sin * dy, info.width).zip(index(cos * dy - sin * dx, info.height))
    }

    pub fn centre(&self, (column, row): Cell) -> Point {
        let (origin, (sin, cos)) = (&self.grid.info.origin.position, self.turn);
        let [x, y] = [column, row].map(|index| (f64::from(index) + 0.5) * self.resolution);
        Point {
            x: origin.x + cos * x - sin * y,
            y: origin.y + sin * x + cos * y,
            z: 0.0,
        }
    }

    /// Values that the message does not define count as occupied.
    fn is_passable(&self, value: i8, allow_unknown: bool) -> bool {
        (value as u8) < self.obstacles.lethal_cost_threshold || allow_unknown && value == UNKNOWN
    }

    pub fn free_space(&self, allow_unknown: bool) -> &FreeSpace {
        self.free_spaces[usize::from(allow_unknown)].get_or_init(|| {
            let passable = Bitmap::new(&self.grid.data, self.grid.info.width as usize, |value| {
                self.is_passable(value, allow_unknown)
            });
            FreeSpace::new(passable.eroded(self.in_cells(self.robot_radius())))
        })
    }
}
