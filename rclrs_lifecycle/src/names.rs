//! ROS names: validation, expansion and remapping, by rcl's rules.

use anyhow::{bail, ensure, Context as _};

use crate::Result;

/// rmw's limit on a fully qualified name.
const LONGEST_NAME: usize = 247;

/// A node's name and namespace after remapping, and the rules for its topics and services.
pub(crate) struct Names {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) fully_qualified: String,
    rules: Vec<Rule>,
}

/// `[node:][rostopic://|rosservice://]from:=to`
struct Rule {
    node: Option<String>,
    only: Option<Kind>,
    from: String,
    to: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Topic,
    Service,
}

impl Rule {
    fn parse(text: &str) -> Result<Self> {
        let (left, to) = text
            .split_once(":=")
            .with_context(|| format!("the remap rule {text:?} has no \":=\""))?;
        let (node, from) = match left.split_once(':') {
            Some((node, from)) if !from.starts_with("//") => (Some(node.into()), from),
            _ => (None, left),
        };
        let (only, from) = match from.split_once("://") {
            Some(("rostopic", from)) => (Some(Kind::Topic), from),
            Some(("rosservice", from)) => (Some(Kind::Service), from),
            _ => (None, from),
        };
        Ok(Self {
            node,
            only,
            from: from.into(),
            to: to.into(),
        })
    }

    fn applies_to(&self, node: &str) -> bool {
        self.node.as_deref().is_none_or(|only| only == node)
    }
}

/// The remap rules, in order, in a command line whose parameters have been taken out.
fn rules(arguments: &[String]) -> Result<Vec<Rule>> {
    let (mut rules, mut is_ros) = (Vec::new(), false);
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--ros-args" => is_ros = true,
            "--" => is_ros = false,
            "-r" | "--remap" if is_ros => {
                rules.push(Rule::parse(
                    arguments
                        .next()
                        .with_context(|| format!("{argument} needs a rule after it"))?,
                )?);
            }
            "-e" | "--enclave" | "--log-level" | "--log-file-name" | "--log-config-file" if is_ros => {
 arguments.next();
 }
 // rcl skips what it does not know, so a mistyped `--params-file` would leave every default.
 other if is_ros => ensure!(is_log_switch(other), "{other:?} is not a ROS argument; the program's own go before --ros-args or after --"),
 // rcl still honours the ROS 1 form, with a warning.
            bare if !bare.starts_with('-') => rules.extend(Rule::parse(bare).ok()),
            _ => {}
        }
    }
    Ok(rules)
}

fn is_log_switch(argument: &str) -> bool {
    let output = argument
        .strip_prefix("--enable-")
        .or(argument.strip_prefix("--disable-"));
    matches!(
        output,
        Some("stdout-logs" | "rosout-logs" | "external-lib-logs")
    )
}

impl Names {
    /// The node's own arguments come before the process's, because the first rule that matches wins.
    pub(crate) fn new(
        name: &str,
        namespace: &str,
        own: &[String],
        process: &[String],
    ) -> Result<Self> {
        let mut rules = rules(own)?;
        rules.extend(self::rules(process)?);
        let remapped = |node: &str, keys: &[&str], given: &str| {
            let rule = rules
                .iter()
                .find(|rule| rule.applies_to(node) && keys.contains(&rule.from.as_str()));
            rule.map_or(given, |rule| &rule.to).to_owned()
        };
        let name = remapped(name, &["__node", "__name"], name);
        check_token(&name).with_context(|| format!("{name:?} is not a valid node name"))?;
        let namespace = remapped(&name, &["__ns"], namespace);
        let namespace = format!("/{}", namespace.strip_prefix('/').unwrap_or(&namespace));
        if namespace != "/" {
            check_absolute(&namespace)
                .with_context(|| format!("{namespace:?} is not a valid namespace"))?;
        }
        rules.retain(|rule| {
            rule.applies_to(&name) && !["__node", "__name", "__ns"].contains(&rule.from.as_str())
        });
        Ok(Self {
            fully_qualified: join(&namespace, &name),
            name,
            namespace,
            rules,
        })
    }

    pub(crate) fn resolve_topic(&self, name: &str) -> Result<String> {
        self.resolve(name, Kind::Topic)
            .with_context(|| format!("{name:?} is not a valid topic name"))
    }

    pub(crate) fn resolve_service(&self, name: &str) -> Result<String> {
        self.resolve(name, Kind::Service)
            .with_context(|| format!("{name:?} is not a valid service name"))
    }

    fn resolve(&self, name: &str, kind: Kind) -> Result<String> {
        let expanded = self.expand(name)?;
        let matches = |rule: &&Rule| {
            rule.only.is_none_or(|only| only == kind)
                && self.expand(&rule.from).is_ok_and(|from| from == expanded)
        };
        match self.rules.iter().find(matches) {
            Some(rule) => self
                .expand(&rule.to)
                .with_context(|| format!("it is remapped to {:?}", rule.to)),
            None => Ok(expanded),
        }
    }

    fn expand(&self, name: &str) -> Result<String> {
        ensure!(!name.is_empty(), "it is empty");
        let substituted;
        let mut name = name;
        if name.contains('{') {
            substituted = name
                .replace("{node}", &self.name)
                .replace("{ns}", &self.namespace)
                .replace("{namespace}", &self.namespace);
            name = &substituted;
        }
        let expanded = match name.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                [&self.fully_qualified, rest].concat()
            }
            Some(_) => bail!("\"~\" must be followed by \"/\""),
            None if name.starts_with('/') => name.to_owned(),
            None => join(&self.namespace, name),
        };
        check_absolute(&expanded)?;
        Ok(expanded)
    }
}

fn check_absolute(name: &str) -> Result {
    ensure!(
        name.len() <= LONGEST_NAME,
        "it is longer than {LONGEST_NAME} characters"
    );
    ensure!(!name.ends_with('/'), "it ends with \"/\"");
    ensure!(!name.contains("//"), "it has two slashes in a row");
    name.split('/').skip(1).try_for_each(check_token)
}

fn check_token(token: &str) -> Result {
    ensure!(!token.is_empty(), "it is empty");
    if let Some(other) = token
        .chars()
        .find(|&c| !c.is_ascii_alphanumeric() && c != '_')
    {
        bail!("it contains {other:?}, and only letters, digits and underscores are allowed");
    }
    ensure!(
        !token.starts_with(|c: char| c.is_ascii_digit()),
        "{token:?} starts with a digit"
    );
    Ok(())
}

pub(crate) fn join(namespace: &str, name: &str) -> String {
    [namespace.trim_end_matches('/'), "/", name].concat()
}

/// A fully qualified name as its namespace and its last part.
pub(crate) fn split(name: &str) -> (&str, &str) {
    match name.rsplit_once('/') {
        Some(("", last)) => ("/", last),
        Some(parts) => parts,
        None => ("/", name),
    }
}
