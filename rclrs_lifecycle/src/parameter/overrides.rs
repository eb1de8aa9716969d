//! The values that a process was started with, and which nodes they are for.

use std::{fmt, fs::File, io::Read, sync::Arc};

use super::{
    error::shown,
    scalar::{self, Written},
    yaml::{self, Content, Node},
    ParameterError, ParameterValue,
};

const LARGEST_FILE: u64 = 16 << 20;
/// In one file, and in one node.
pub(super) const MOST_PARAMETERS: usize = 100_000;
/// Of a node or a parameter, in bytes.
pub(super) const LONGEST_NAME: usize = 1024;
const PARAMETERS_KEY: &str = "ros__parameters";

/// Where a value came from.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    File { path: Arc<str>, line: usize },
    Argument,
    Program,
    RunTime,
    Default,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::File { path, line } => return write!(f, "{}:{line}", shown(path)),
            Self::Argument => "given with -p",
            Self::Program => "given by the program",
            Self::RunTime => "set at run time",
            Self::Default => "its default",
        })
    }
}

/// A value that was given for a parameter, and is yet to be checked against its declaration.
#[derive(Clone, Debug)]
pub(super) struct Setting {
    /// What no parameter can hold is an error only for a node that declares it.
    pub(super) value: Written,
    pub(super) origin: Origin,
}

/// Values for the nodes whose full name matches a pattern.
#[derive(Debug)]
pub(super) struct Section {
    /// The parts between slashes. `*` stands for one part and `**` for any number.
    pub(super) pattern: Vec<String>,
    pub(super) settings: Vec<(Arc<str>, Setting)>,
}

impl Section {
    pub(super) fn matches(&self, node: &[&str]) -> bool {
        // `reached[n]` says that the pattern so far can match the first `n` parts of the name.
        let mut reached = vec![false; node.len() + 1];
        reached[0] = true;
        for wanted in &self.pattern {
            if wanted == "**" {
                (1..reached.len()).for_each(|n| reached[n] |= reached[n - 1]);
                continue;
            }
            for (n, part) in node.iter().enumerate().rev() {
                reached[n + 1] = reached[n] && (wanted == "*" || wanted == part);
            }
            reached[0] = false;
        }
        reached[node.len()]
    }
}

/// Parameter values from files and arguments, in the order they were given. Later wins.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overrides {
    pub(super) sections: Vec<Arc<Section>>,
    pub(super) warnings: Vec<String>,
}

impl Overrides {
    pub(crate) fn extend(&mut self, later: Self) {
        self.sections.extend(later.sections);
        self.warnings.extend(later.warnings);
    }

    /// Gives `value` to every node.
    pub(crate) fn set(&mut self, name: &str, value: ParameterValue) {
        self.push(None, name, value, Origin::Program);
    }

    /// Gives `value` to the nodes called `node` in any namespace, or to every node.
    pub(super) fn push(
        &mut self,
        node: Option<&str>,
        name: &str,
        value: ParameterValue,
        origin: Origin,
    ) {
        let value = Ok(value);
        self.sections.push(Arc::new(Section {
            pattern: ["**"].into_iter().chain(node).map(str::to_owned).collect(),
            settings: vec![(name.into(), Setting { value, origin })],
        }));
    }

    pub(crate) fn load_file(&mut self, path: &str) -> Result<(), ParameterError> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
            .map_err(|error| ParameterError::Unreadable {
                path: path.to_owned(),
                error,
            })?;
        self.load(&bytes, path)
    }

    /// Adds a parameter file's content. Errors call it `path`, and leave `self` as it was.
    pub(crate) fn load(&mut self, bytes: &[u8], path: &str) -> Result<(), ParameterError> {
        if bytes.len() as u64 > LARGEST_FILE {
            let problem = format!("a parameter file may hold {} MiB", LARGEST_FILE >> 20);
            return Err(ParameterError::malformed(shown(path), problem));
        }
        let mut file = FileReader {
            path: path.into(),
            sections: Vec::new(),
            count: 0,
        };
        let documents = yaml::parse(bytes).map_err(|e| file.error(e.line, e.problem))?;
        for root in &documents {
            file.read_nodes(root, "")?;
        }
        if file.sections.is_empty() {
            self.warnings
                .push(format!("{} holds no parameters", shown(path)));
        }
        self.sections.extend(file.sections);
        Ok(())
    }
}

/// Whether `name` could be a node's name or one level of a namespace.
pub(super) fn is_name_part(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

struct FileReader {
    path: Arc<str>,
    sections: Vec<Arc<Section>>,
    count: usize,
}

impl FileReader {
    /// Reads what stands under `name`, above `ros__parameters`.
    fn read_nodes(&mut self, node: &Node, name: &str) -> Result<(), ParameterError> {
        for (key, child) in self.entries(node, name)? {
            let text = self.key_text(key, name)?;
            // rcl compares only this much of the key.
            if !text.starts_with(PARAMETERS_KEY) {
                self.read_nodes(child, &format!("{name}/{}", text.trim_matches('/')))?;
                continue;
            }
            let pattern = self.pattern(name, key.line)?;
            let mut settings = Vec::new();
            let entries = self.entries(child, &format!("{name}/{text}"))?;
            self.read_parameters(entries, "", &mut settings)?;
            if !settings.is_empty() {
                self.sections.push(Arc::new(Section { pattern, settings }));
            }
        }
        Ok(())
    }

    fn read_parameters(
        &mut self,
        entries: &[(Node, Node)],
        prefix: &str,
        settings: &mut Vec<(Arc<str>, Setting)>,
    ) -> Result<(), ParameterError> {
        for (key, child) in entries {
            let name = format!("{prefix}{}", self.key_text(key, prefix)?);
            if let Content::Map(entries) = &child.content {
                self.read_parameters(entries, &(name + "."), settings)?;
                continue;
            }
            self.count += 1;
            if self.count > MOST_PARAMETERS {
                let problem = format!("a file may hold {MOST_PARAMETERS} parameters");
                return Err(self.error(key.line, problem));
            }
            let setting = Setting {
                value: scalar::value_of(child),
                origin: self.origin(key.line),
            };
            settings.push((name.into(), setting));
        }
        Ok(())
    }

    fn entries<'a>(
        &self,
        node: &'a Node,
        name: &str,
    ) -> Result<&'a [(Node, Node)], ParameterError> {
        match &node.content {
            Content::Map(entries) => Ok(entries),
            _ if node.is_blank() => Ok(&[]),
            _ => {
                let place = if name.is_empty() { "the top" } else { name };
                let problem = format!(
                    "found a value at {}; expected a node's name, then `{PARAMETERS_KEY}:` (with \
                     two underscores), then `name: value`, each indented under the one before",
                    shown(place)
                );
                Err(self.error(node.line, problem))
            }
        }
    }

    fn key_text<'a>(&self, key: &'a Node, prefix: &str) -> Result<&'a str, ParameterError> {
        match &key.content {
            Content::Scalar { text, .. } if prefix.len() + text.len() > LONGEST_NAME => {
                Err(self.error(key.line, format!("a name may have {LONGEST_NAME} bytes")))
            }
            Content::Scalar { text, .. } if !text.is_empty() => Ok(text),
            _ => Err(self.error(key.line, "a key must be a name")),
        }
    }

    fn pattern(&self, name: &str, line: usize) -> Result<Vec<String>, ParameterError> {
        let parts = name.split('/').filter(|part| !part.is_empty());
        let pattern: Vec<_> = parts.map(str::to_owned).collect();
        let is_valid = |part: &String| part == "*" || part == "**" || is_name_part(part);
        let problem = if pattern.is_empty() {
            format!("`{PARAMETERS_KEY}:` must be indented under a node's name, or under `/**`")
        } else if !pattern.iter().all(is_valid) {
            let rule = "each part is `*`, `**`, or letters, digits and `_` with no digit first";
            format!("{} is not a node's name: {rule}", shown(name))
        } else {
            return Ok(pattern);
        };
        Err(self.error(line, problem))
    }

    fn origin(&self, line: usize) -> Origin {
        let path = self.path.clone();
        Origin::File { path, line }
    }

    fn error(&self, line: usize, problem: impl fmt::Display) -> ParameterError {
        ParameterError::malformed(self.origin(line), problem)
    }
}
