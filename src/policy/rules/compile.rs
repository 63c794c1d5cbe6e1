//! From a rule's text to a tree that is ready to run, and the parts of the message that it reads.

use std::mem;

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators as cel_name};
use cel::common::types::{CelBool, CelString};
use cel::{IdedExpr, ParseErrors};

use super::evaluate::{self, CONSTANT, THIS};
use super::need::{Need, Step};
use super::operators::{ENV, Operator};
use super::value::{Pattern, Value};

const MAX_LENGTH: usize = 16 * 1024;
/// The interpreter recurses, with large frames.
const MAX_DEPTH: u16 = 48;
const PARSER_STACK: usize = 64 << 20;
/// A violation quotes this many characters of its rule.
const EXCERPT: usize = 200;

#[derive(Debug)]
pub struct Program {
    pub text: String,
    pub excerpt: String,
    pub tree: IdedExpr,
    /// Worked out once. The tree names each by [`CONSTANT`] and its index.
    pub constants: Vec<Value<'static>>,
    pub need: Need,
}

impl Program {
    /// An error completes the sentence "the rule …".
    pub fn compile(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("is longer than {MAX_LENGTH} bytes"));
        }
        // The generated parser can need more stack than a worker thread has, and can panic.
        let compiled = std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(PARSER_STACK);
            thread.spawn_scoped(scope, || Self::parse(text)).ok()?.join().ok()
        });
        compiled.unwrap_or_else(|| Err("cannot be parsed".into()))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut tree = ENV.parser().enable_ident_escape_syntax(true).parse(text).map_err(syntax_error)?;
        let mut lowering = Lowering::default();
        lowering.value(&mut tree)?;
        if lowering.constant(&tree).is_some_and(|value| value.downcast_ref::<CelBool>().is_none()) {
            return Err("is a constant that is neither true nor false".into());
        }
        Ok(Self {
            text: text.to_owned(),
            excerpt: excerpt(text),
            tree,
            constants: lowering.constants,
            need: lowering.need,
        })
    }
}

/// A rule on one line, and not too long for a log.
pub fn excerpt(text: &str) -> String {
    let line = text.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(EXCERPT) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.trim().to_owned(),
    }
}

fn syntax_error(errors: ParseErrors) -> String {
    let Some(error) = errors.errors.first() else { return "cannot be parsed".into() };
    // The parser's list of what it expected is long, and in the grammar's own terms.
    let cause =
        error.msg.trim_start_matches("Syntax error: ").split(" expecting {").next().unwrap_or_default();
    match error.pos {
        (1, column) => format!("has a syntax error at column {column}: {cause}"),
        (line, column) => format!("has a syntax error at line {line}, column {column}: {cause}"),
    }
}

/// Where in the message an expression's value lies, if it is simply a part of it.
type Place = Option<Vec<Step>>;

#[derive(Default)]
struct Lowering {
    need: Need,
    constants: Vec<Value<'static>>,
    /// The variables of the enclosing loops, innermost last.
    variables: Vec<(String, Place)>,
    depth: u16,
}

impl Lowering {
    /// Lowers an expression whose whole value is used.
    fn value(&mut self, expr: &mut IdedExpr) -> Result<(), String> {
        if let Some(path) = self.place(expr)? {
            self.need.at(&path).whole = true;
        }
        Ok(())
    }

    /// Lowers an expression of which only one part is used.
    fn part(&mut self, expr: &mut IdedExpr, step: Step) -> Result<Place, String> {
        let Some(mut path) = self.place(expr)? else { return Ok(None) };
        path.push(step);
        self.need.at(&path);
        Ok(Some(path))
    }

    fn place(&mut self, expr: &mut IdedExpr) -> Result<Place, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("nests deeper than {MAX_DEPTH} levels"));
        }
        let is_type = self.free_name(expr).is_some_and(|name| ENV.types().find_type(&name).is_some());
        let place = if is_type { None } else { self.lower(expr)? };
        self.fold(expr)?;
        self.depth -= 1;
        Ok(place)
    }

    fn lower(&mut self, expr: &mut IdedExpr) -> Result<Place, String> {
        match &mut expr.expr {
            Expr::Ident(name) => return self.variable(name),
            Expr::Call(call) => return self.call(call),
            Expr::Select(select) => {
                let place = self.part(&mut select.operand, Step::Field(select.field.clone()))?;
                if !select.test {
                    return Ok(place);
                }
                select_gently(expr, Operator::Has);
            }
            Expr::Comprehension(comprehension) => self.comprehension(comprehension)?,
            Expr::List(list) => list.elements.iter_mut().try_for_each(|item| self.value(item))?,
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.value(&mut entry.key)?;
                        self.value(&mut entry.value)?;
                    }
                }
            }
            Expr::Literal(_) => {}
            Expr::Struct(_) | Expr::Unspecified => return Err("builds a message, which rules cannot".into()),
        }
        Ok(None)
    }

    fn variable(&self, name: &str) -> Result<Place, String> {
        match self.variables.iter().rfind(|(known, _)| known == name) {
            Some((_, place)) => Ok(place.clone()),
            None if name == THIS => Ok(Some(Vec::new())),
            None => Err(format!("uses the unknown name {name}: a field is written this.{name}")),
        }
    }

    /// A dotted name that starts with no variable: a type's, or a namespace of functions.
    fn free_name(&self, mut expr: &IdedExpr) -> Option<String> {
        let mut rest = String::new();
        while let Expr::Select(select) = &expr.expr {
            rest = format!(".{}{rest}", select.field);
            expr = &select.operand;
        }
        match &expr.expr {
            Expr::Ident(name) if self.variable(name).is_err() => Some(format!("{name}{rest}")),
            _ => None,
        }
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<Place, String> {
        let namespace = call.target.as_ref().and_then(|target| self.free_name(target));
        let qualified = namespace.map(|namespace| format!("{namespace}.{}", call.func_name));
        if let Some(name) = qualified.filter(|name| ENV.function(name).is_some()) {
            (call.func_name, call.target) = (name, None);
        }
        if let ("size" | "matches", Some(target)) = (call.func_name.as_str(), &mut call.target) {
            call.args.insert(0, mem::take(target));
            call.target = None;
        }
        match (call.func_name.as_str(), &mut call.args[..]) {
            (cel_name::INDEX, [holder, key]) => {
                self.value(key)?;
                return self.part(holder, step_of(key));
            }
            ("size", [holder]) => _ = self.part(holder, Step::Each)?,
            (cel_name::OPT_SELECT, [holder, key]) => {
                if let Some(path) = self.part(holder, step_of(key))? {
                    self.need.at(&path).whole = true;
                }
            }
            (cel_name::EQUALS | cel_name::NOT_EQUALS, [field, null] | [null, field])
                if null.expr == Expr::Literal(LiteralValue::Null) =>
            {
                if let Some(path) = self.place(field)? {
                    self.need.at(&path).nullness = true;
                }
                select_gently(field, Operator::Peek);
            }
            (_, args) => {
                call.target.as_deref_mut().into_iter().chain(args).try_for_each(|it| self.value(it))?
            }
        }
        self.bind_function(call)?;
        Ok(None)
    }

    fn bind_function(&mut self, call: &mut CallExpr) -> Result<(), String> {
        let name = call.func_name.as_str();
        if let Some(operator) = Operator::replacing(name) {
            call.func_name = operator.name().into();
        } else if let ("matches", [_, pattern]) = (name, &mut call.args[..])
            && let Some(text) = self.constant(pattern).and_then(|it| it.downcast_ref::<CelString>())
        {
            let regex = regex::Regex::new(text).map_err(|error| {
                let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
                format!("has an invalid pattern: {cause}")
            })?;
            self.keep(pattern, Box::new(Pattern(regex)));
            call.func_name = Operator::Matches.name().into();
        } else if name.chars().all(char::is_alphanumeric) && ENV.function(name).is_none() {
            return Err(format!("calls the unknown function {name}"));
        }
        Ok(())
    }

    fn comprehension(&mut self, each: &mut ComprehensionExpr) -> Result<(), String> {
        // Over a map the variable is a key, and taking it for a value only decodes more than is needed.
        let item = self.part(&mut each.iter_range, Step::Each)?;
        self.value(&mut each.accu_init)?;
        let outer = self.variables.len();
        self.variables.push((each.accu_var.clone(), None));
        match &each.iter_var2 {
            Some(value) => self.variables.extend([(each.iter_var.clone(), None), (value.clone(), item)]),
            None => self.variables.push((each.iter_var.clone(), item)),
        }
        self.value(&mut each.loop_cond)?;
        self.accumulation(&mut each.loop_step, &each.accu_var)?;
        self.value(&mut each.result)?;
        self.variables.truncate(outer);
        Ok(())
    }

    /// The interpreter builds a loop's list in place only if it finds its own `+` there.
    fn accumulation(&mut self, step: &mut IdedExpr, accumulator: &str) -> Result<(), String> {
        let Expr::Call(call) = &mut step.expr else { return self.value(step) };
        match (call.func_name.as_str(), &mut call.args[..]) {
            (cel_name::CONDITIONAL, [guard, step, otherwise]) => {
                self.value(guard)?;
                self.value(otherwise)?;
                self.accumulation(step, accumulator)
            }
            (cel_name::ADD, [IdedExpr { expr: Expr::Ident(name), .. }, added]) if name == accumulator => {
                match &mut added.expr {
                    Expr::List(list) => list.elements.iter_mut().try_for_each(|item| self.value(item)),
                    _ => self.value(added),
                }
            }
            _ => self.value(step),
        }
    }

    /// Works out a call or a list whose operands are all constant, such as `timestamp("…")`.
    fn fold(&mut self, expr: &mut IdedExpr) -> Result<(), String> {
        let is_constant = |expr: &IdedExpr| self.constant(expr).is_some();
        let can_fold = match &expr.expr {
            Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).all(is_constant),
            Expr::List(list) => list.elements.iter().all(is_constant),
            _ => false,
        };
        if can_fold {
            let value = evaluate::constant(expr, &self.constants);
            self.keep(expr, value.map_err(|error| format!("can never be evaluated: {error}"))?);
        }
        Ok(())
    }

    fn constant<'a>(&'a self, expr: &'a IdedExpr) -> Option<&'a (dyn cel::common::value::Val + 'a)> {
        evaluate::known(expr, &self.constants)
    }

    fn keep(&mut self, expr: &mut IdedExpr, value: Value<'static>) {
        expr.expr = Expr::Ident(format!("{CONSTANT}{}", self.constants.len()));
        self.constants.push(value);
    }
}

fn step_of(key: &IdedExpr) -> Step {
    match &key.expr {
        Expr::Literal(LiteralValue::String(name)) => Step::Field(name.inner().to_owned()),
        _ => Step::Each,
    }
}

/// Turns `a.b.c` into `operator(peek(a, "b"), "c")`, which a missing `b` does not fail.
fn select_gently(expr: &mut IdedExpr, operator: Operator) {
    let mut args = match &mut expr.expr {
        Expr::Select(select) => {
            let name = Expr::Literal(LiteralValue::String(mem::take(&mut select.field).into()));
            vec![mem::take(&mut *select.operand), IdedExpr { id: expr.id, expr: name }]
        }
        Expr::Call(call) if call.func_name == cel_name::INDEX => mem::take(&mut call.args),
        _ => return,
    };
    select_gently(&mut args[0], Operator::Peek);
    expr.expr = Expr::Call(CallExpr { func_name: operator.name().into(), target: None, args });
}
