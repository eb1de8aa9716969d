//! Prints the medians as a Markdown table, row by row, and saves every round as CSV.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use rclrs_lifecycle::{prelude::*, printable};

use crate::{
    client::quantile,
    process::logs,
    side::{installed, Kind, Side},
    Figures,
};

pub struct Report<'a> {
    sides: &'a [Side],
    file: Box<dyn Write>,
    /// The current row's figures: name, unit, and each side's rounds.
    figures: Vec<(String, &'static str, Vec<Vec<f64>>)>,
    failures: u32,
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0.trim())
}

fn setting() -> Result<String> {
    let cpu = fs::read_to_string("/proc/cpuinfo")?;
    let mut text = format!(
        "{} cores of {}, ROS 2 {}",
        std::thread::available_parallelism()?,
        between(&cpu, "model name\t:", "\n").unwrap_or("an unnamed processor"),
        std::env::var("ROS_DISTRO")?,
    );
    for package in [
        "rcl",
        "rmw_fastrtps_cpp",
        "rclpy",
        "rclcpp",
        "bondcpp",
        "nav2_util",
    ] {
        if let Some(manifest) = installed(format!("share/{package}/package.xml")) {
            let manifest = fs::read_to_string(manifest)?;
            text += &format!(
                ", {package} {}",
                between(&manifest, "<version>", "<").unwrap_or("?")
            );
        }
    }
    Ok(text)
}

/// Three significant digits.
fn short(value: f64) -> String {
    let decimals = [100.0, 10.0]
        .iter()
        .filter(|&&limit| value.abs() < limit)
        .count();
    format!(
        "{value:.*}",
        decimals + usize::from(value.abs() < 1.0 && value != 0.0)
    )
}

impl<'a> Report<'a> {
    pub fn new(sides: &'a [Side], save: Option<PathBuf>) -> Result<Self> {
        let mut file: Box<dyn Write> = match save {
            Some(path) => Box::new(
                File::create(&path).with_context(|| format!("cannot write {}", path.display()))?,
            ),
            None => Box::new(io::sink()),
        };
        let setting = setting()?;
        writeln!(file, "# {setting}\nrow,figure,unit,side,rounds")?;
        println!("{setting}.\nEach figure is a median, and less is better. The ratio is the better library peer's figure over ours.\n");
        let names: String = sides
            .iter()
            .map(|side| format!(" {:>11} |", side.name))
            .collect();
        println!("| {:52} |{names} {:>7} |", "Figure", "ratio");
        println!(
            "|{:-<54}|{}--------:|",
            "",
            "------------:|".repeat(sides.len())
        );
        Ok(Self {
            sides,
            file,
            figures: Vec::new(),
            failures: 0,
        })
    }

    pub fn add(&mut self, side: &Side, figures: Figures) {
        let column = self
            .sides
            .iter()
            .take_while(|other| other.name != side.name)
            .count();
        for (line, (name, unit, value)) in figures.into_iter().enumerate() {
            if line == self.figures.len() {
                self.figures
                    .push((name, unit, vec![Vec::new(); self.sides.len()]));
            }
            self.figures[line].2[column].push(value);
        }
    }

    /// The run goes on: Nav2's manager hangs on one lost reply, and that should not cost the other rounds.
    pub fn add_failure(&mut self, line: String) -> Result {
        self.failures += 1;
        eprintln!("{line}");
        Ok(writeln!(self.file, "# {}", printable(&line))?)
    }

    pub fn finish(self) -> Result {
        ensure!(
            self.failures == 0,
            "{} rounds failed and are not in the medians; the nodes' latest output is in {}",
            self.failures,
            logs().display()
        );
        Ok(())
    }

    pub fn end_row(&mut self, row: &str) -> Result {
        for (name, unit, columns) in self.figures.drain(..) {
            let (mut cells, mut ours, mut peer) = (String::new(), f64::NAN, f64::NAN);
            for (side, mut rounds) in self.sides.iter().zip(columns) {
                if rounds.is_empty() {
                    cells += &format!(" {:11} |", "");
                    continue;
                }
                let listed: Vec<_> = rounds.iter().copied().map(short).collect();
                writeln!(
                    self.file,
                    "{row},\"{name}\",{unit},{},{}",
                    side.name,
                    listed.join(" ")
                )?;
                let median = quantile(&mut rounds, 0.5);
                cells += &format!(" {:>11} |", short(median));
                match side.kind {
                    Kind::Ours => ours = median,
                    Kind::Nav2 | Kind::Rclpy => peer = peer.min(median),
                    Kind::Rcl => {}
                }
            }
            let ratio = Some(peer / ours)
                .filter(|ratio| ratio.is_finite())
                .map(short);
            let label = if unit.is_empty() {
                name
            } else {
                format!("{name} ({unit})")
            };
            println!("| {label:52} |{cells} {:>7} |", ratio.unwrap_or_default());
        }
        Ok(())
    }
}
