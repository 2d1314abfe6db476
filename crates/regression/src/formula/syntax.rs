//! The text of a formula as a tree. Operators bind as in R: `|`, then `+ -`, `* /`, `:`, a sign, and `^`.

use std::ops::Range;

use super::Mistake;

/// Brackets, signs and powers may be nested this deeply, which bounds every recursion over the tree.
const MAX_DEPTH: usize = 40;
/// The operators that join a chain, the loosest first.
const CHAINS: [&str; 3] = ["+-", "*/", ":"];

/// A part of a formula, and its place in the text in bytes.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) place: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Name(String),
    Number(f64),
    /// `.`, for all other columns.
    Rest,
    /// A function, and its arguments with any names.
    Call(String, Vec<(Option<String>, Node)>),
    Negative(Box<Node>),
    Power(Box<[Node; 2]>),
    /// Operands that bind equally, each but the first after its operator.
    Chain(Box<Node>, Vec<(char, Node)>),
    Brackets(Box<Node>),
    /// `(terms | groups)`, or with `||` if they are not correlated.
    Grouped {
        sides: Box<[Node; 2]>,
        correlated: bool,
    },
}

impl Node {
    pub(super) fn mistake(&self, problem: impl Into<String>) -> Mistake {
        Mistake {
            place: self.place.clone(),
            problem: problem.into(),
        }
    }
}

/// The two sides of the `~` in `text`.
pub(super) fn parse(text: &str) -> Result<[Node; 2], Mistake> {
    let mut parser = Parser {
        text,
        at: 0,
        depth: 0,
    };
    if parser.peek() == Some('~') {
        return Err(parser.mistake("name the response before the ~"));
    }
    let response = parser.chain(0)?;
    if !parser.takes('~') {
        return Err(parser.unexpected("a ~ and the terms, as in y ~ a + b"));
    }
    let terms = parser.chain(0)?;
    match parser.peek() {
        None => Ok([response, terms]),
        Some(')') => Err(parser.mistake("this bracket closes none")),
        Some(_) => Err(parser.unexpected("an operator such as +")),
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric()
        || matches!(character, '_' | '.')
        || ('\u{300}'..'\u{370}').contains(&character)
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a str {
        self.text[self.at..].trim_start()
    }

    /// Where the next token begins.
    fn next_place(&self) -> usize {
        self.text.len() - self.rest().len()
    }

    fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    fn takes(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        if found {
            self.at = self.next_place() + wanted.len_utf8();
        }
        found
    }

    fn mistake(&self, problem: impl Into<String>) -> Mistake {
        let start = self.next_place();
        Mistake {
            place: start..start + self.peek().map_or(0, char::len_utf8),
            problem: problem.into(),
        }
    }

    fn unexpected(&self, wanted: &str) -> Mistake {
        self.mistake(match self.peek() {
            None => format!("it ends where it needs {wanted}"),
            Some('|') => "a group-level term needs brackets of its own, as in (1 | g)".into(),
            Some('"' | '\'') => "quote a name with backticks, as in `a name`".into(),
            Some(found) if is_in_name(found) => {
                format!("it needs {wanted} here; quote a name that has spaces, as in `a name`")
            }
            Some(found) => format!("it has {found:?} where it needs {wanted}"),
        })
    }

    fn node(&self, start: usize, kind: Kind) -> Node {
        Node {
            kind,
            place: start..self.at,
        }
    }

    fn chain(&mut self, level: usize) -> Result<Node, Mistake> {
        let Some(operators) = CHAINS.get(level) else {
            return self.signed();
        };
        let first = self.chain(level + 1)?;
        let mut rest = Vec::new();
        while let Some(operator) = operators.chars().find(|&operator| self.takes(operator)) {
            rest.push((operator, self.chain(level + 1)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(self.node(first.place.start, Kind::Chain(Box::new(first), rest)))
    }

    fn signed(&mut self) -> Result<Node, Mistake> {
        if self.depth == MAX_DEPTH {
            return Err(self.mistake(format!("it is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let start = self.next_place();
        let node = if self.takes('-') {
            let inner = self.signed()?;
            self.node(start, Kind::Negative(Box::new(inner)))
        } else {
            let base = self.operand()?;
            if self.takes('^') {
                let power = self.signed()?;
                self.node(start, Kind::Power(Box::new([base, power])))
            } else {
                base
            }
        };
        self.depth -= 1;
        Ok(node)
    }

    fn operand(&mut self) -> Result<Node, Mistake> {
        let start = self.next_place();
        if self.takes('(') {
            return self.bracketed(start);
        }
        if self.takes('`') {
            let Some((name, _)) = self.text[self.at..].split_once('`') else {
                return Err(Mistake {
                    place: start..self.at,
                    problem: "this backtick is never closed".into(),
                });
            };
            self.at += name.len() + 1;
            return Ok(self.node(start, Kind::Name(name.into())));
        }
        let word = self.word();
        if word.is_empty() {
            return Err(self.unexpected("a name or a number"));
        }
        self.at = start + word.len();
        let is_numeral = word.starts_with(|first: char| first.is_ascii_digit() || first == '.');
        let kind = match word.parse::<f64>() {
            _ if word == "." => Kind::Rest,
            Ok(number) if is_numeral && number.is_finite() => Kind::Number(number),
            _ if self.takes('(') => Kind::Call(word.into(), self.arguments()?),
            _ => Kind::Name(word.into()),
        };
        Ok(self.node(start, kind))
    }

    /// The name or the number that comes next.
    fn word(&self) -> &'a str {
        let rest = self.rest();
        let end_from = |from: usize| {
            rest[from..]
                .find(|c| !is_in_name(c))
                .map_or(rest.len(), |end| from + end)
        };
        let word = &rest[..end_from(0)];
        // The sign of an exponent, as in 1e-3, does not end a number.
        if word.ends_with(['e', 'E']) && rest[word.len()..].starts_with(['+', '-']) {
            let longer = &rest[..end_from(word.len() + 1)];
            if longer.parse::<f64>().is_ok() {
                return longer;
            }
        }
        word
    }

    fn close(&mut self, opening: usize) -> Result<(), Mistake> {
        match self.peek() {
            _ if self.takes(')') => Ok(()),
            None => Err(Mistake {
                place: opening..opening + 1,
                problem: "this bracket is never closed".into(),
            }),
            Some(_) => Err(self.unexpected("an operator or a closing bracket")),
        }
    }

    fn bracketed(&mut self, start: usize) -> Result<Node, Mistake> {
        let inner = self.chain(0)?;
        let kind = if self.takes('|') {
            let correlated = !self.takes('|');
            Kind::Grouped {
                sides: Box::new([inner, self.chain(0)?]),
                correlated,
            }
        } else {
            Kind::Brackets(Box::new(inner))
        };
        self.close(start)?;
        Ok(self.node(start, kind))
    }

    fn arguments(&mut self) -> Result<Vec<(Option<String>, Node)>, Mistake> {
        let (opening, mut arguments) = (self.at - 1, Vec::new());
        loop {
            let value = self.chain(0)?;
            arguments.push(match value.kind {
                Kind::Name(name) if self.takes('=') => (Some(name), self.chain(0)?),
                _ => (None, value),
            });
            if !self.takes(',') {
                return self.close(opening).map(|()| arguments);
            }
        }
    }
}
