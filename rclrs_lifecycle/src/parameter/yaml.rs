//! Reads YAML into a tree with libyaml, the parser that ROS uses, so that both take the same files.

use std::{ffi::CStr, mem::MaybeUninit, slice};

use libyaml_rs as sys;

const DEEPEST: usize = 64;

pub(super) struct Node {
    pub(super) line: usize,
    pub(super) content: Content,
}

pub(super) enum Content {
    /// `is_text` if quotes or a `!!str` tag say so.
    Scalar {
        text: String,
        is_text: bool,
    },
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// Whether nothing was written here, as after a bare `key:`.
    pub(super) fn is_blank(&self) -> bool {
        matches!(&self.content, Content::Scalar { text, is_text: false } if text.is_empty())
    }
}

pub(super) struct SyntaxError {
    pub(super) line: usize,
    pub(super) problem: String,
}

/// Returns the root of each document in `input`, which is UTF-8, or UTF-16 with a byte order mark.
pub(super) fn parse(input: &[u8]) -> Result<Vec<Node>, SyntaxError> {
    Parser::new(input).children(0)
}

struct Parser<'a> {
    /// Boxed because it points into itself; a raw pointer because a `Box` would claim sole access.
    raw: *mut sys::yaml_parser_t,
    input: &'a [u8],
}

impl<'a> Parser<'a> {
    fn new(input: &'a [u8]) -> Self {
        let raw = Box::into_raw(Box::new(MaybeUninit::<sys::yaml_parser_t>::uninit())).cast();
        // SAFETY: `raw` is a fresh allocation that the first call fills in, and that cannot fail.
        // It never moves, and `input` outlives it.
        unsafe {
            let _ = sys::yaml_parser_initialize(raw);
            sys::yaml_parser_set_input_string(raw, input.as_ptr(), input.len() as u64);
        }
        Self { raw, input }
    }

    /// Reads nodes up to the end of the enclosing list, map or stream.
    fn children(&mut self, depth: usize) -> Result<Vec<Node>, SyntaxError> {
        let mut nodes = Vec::new();
        loop {
            let (event, line, scalar) = self.next_event()?;
            let refuse = |problem: String| Err(SyntaxError { line, problem });
            let content = match (event, scalar) {
                _ if depth > DEEPEST => return refuse(format!("nested more than {DEEPEST} deep")),
                (_, Some(scalar)) => scalar,
                (sys::YAML_SEQUENCE_START_EVENT, _) => Content::List(self.children(depth + 1)?),
                (sys::YAML_MAPPING_START_EVENT, _) => {
                    let mut nodes = self.children(depth + 1)?.into_iter();
                    Content::Map(std::iter::from_fn(|| nodes.next().zip(nodes.next())).collect())
                }
                (sys::YAML_ALIAS_EVENT, _) => {
                    return refuse("ROS does not support YAML aliases; write the value out".into())
                }
                (
                    sys::YAML_STREAM_START_EVENT
                    | sys::YAML_DOCUMENT_START_EVENT
                    | sys::YAML_DOCUMENT_END_EVENT,
                    _,
                ) => continue,
                _ => return Ok(nodes),
            };
            nodes.push(Node { line, content });
        }
    }

    /// The next event's type and line, and its content if it is a scalar.
    fn next_event(
        &mut self,
    ) -> Result<(sys::yaml_event_type_t, usize, Option<Content>), SyntaxError> {
        let mut event = MaybeUninit::<sys::yaml_event_t>::uninit();
        // SAFETY: the parser is initialised, and a successful call fills in `event`. A scalar event
        // holds `length` bytes at `value` and a C string or null at `tag`, until it is deleted.
        unsafe {
            if !sys::yaml_parser_parse(self.raw, event.as_mut_ptr()).ok {
                return Err(self.error());
            }
            let event = event.assume_init_mut();
            let scalar = (event.type_ == sys::YAML_SCALAR_EVENT).then(|| {
                let scalar = event.data.scalar;
                let bytes = slice::from_raw_parts(scalar.value, scalar.length as usize);
                let is_quoted = matches!(
                    scalar.style,
                    sys::YAML_SINGLE_QUOTED_SCALAR_STYLE | sys::YAML_DOUBLE_QUOTED_SCALAR_STYLE
                );
                let is_tagged = !scalar.tag.is_null()
                    && CStr::from_ptr(scalar.tag.cast()) == c"tag:yaml.org,2002:str";
                Content::Scalar {
                    text: String::from_utf8_lossy(bytes).into_owned(),
                    is_text: is_quoted || is_tagged,
                }
            });
            let result = (event.type_, event.start_mark.line as usize + 1, scalar);
            sys::yaml_event_delete(event);
            Ok(result)
        }
    }

    fn error(&self) -> SyntaxError {
        // SAFETY: the parser is initialised, and no call into it is running.
        let parser = unsafe { &*self.raw };
        let [problem, context] = [parser.problem, parser.context].map(|text| {
            // SAFETY: each is null or points to a string literal.
            (!text.is_null()).then(|| unsafe { CStr::from_ptr(text.cast()) }.to_string_lossy())
        });
        let problem = problem.unwrap_or_default();
        if parser.error == sys::YAML_READER_ERROR {
            let before = self.input.iter().take(parser.problem_offset as usize);
            return SyntaxError {
                line: before.filter(|&&byte| byte == b'\n').count() + 1,
                problem: format!("{problem}; save the file as plain UTF-8 text"),
            };
        }
        let began = parser.context_mark.line + 1;
        let context = context.map(|context| format!(" {context} from line {began}"));
        let hint = match problem.as_ref() {
            "found character that cannot start any token" => " (indent with spaces, not tabs)",
            _ => "",
        };
        SyntaxError {
            line: parser.problem_mark.line as usize + 1,
            problem: format!("not YAML: {problem}{}{hint}", context.unwrap_or_default()),
        }
    }
}

impl Drop for Parser<'_> {
    fn drop(&mut self) {
        // SAFETY: `raw` came from `Box::into_raw` in `new`, was initialised, and is not used again.
        unsafe {
            sys::yaml_parser_delete(self.raw);
            drop(Box::from_raw(self.raw));
        }
    }
}
