//! Runs a rule on a decoded message, and words the outcome with none of the message's values.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use cel::common::ast::Expr;
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::{Context, ExecutionError, IdedExpr};

use super::compile::Program;
use super::operators::{ENV, MAX_ITERATIONS};
use super::shortcut::Shortcut;
use super::value::Value;
use crate::validate::{Reason, Violation};

pub const THIS: &str = "this";
/// Starts the name of a constant. No name in a rule's text can.
pub const CONSTANT: char = '#';

static ROOT: LazyLock<Context<'static, 'static>> = LazyLock::new(|| Context::with_env(ENV.clone()));

impl Program {
    pub fn check(&self, this: &dyn Val) -> Result<(), Violation> {
        let scope = Scope { this, constants: &self.constants };
        // A fault in the library costs one message, not its connection.
        let outcome = catch_unwind(AssertUnwindSafe(|| scope.evaluate(&self.tree)))
            .unwrap_or_else(|_| Err(ExecutionError::InternalError(String::new())));
        match outcome {
            Ok(cel::Value::Bool(true)) => Ok(()),
            Ok(cel::Value::Bool(false)) => Err(self.violation("does not hold")),
            Ok(other) => {
                Err(self.unevaluable(format!("its result is of type {}, not bool", other.type_of())))
            }
            Err(error) => Err(self.unevaluable(self.explain(&error))),
        }
    }

    #[cold]
    pub fn unevaluable(&self, cause: impl Display) -> Violation {
        self.violation(format_args!("cannot be evaluated: {cause}"))
    }

    #[cold]
    fn violation(&self, outcome: impl Display) -> Violation {
        let mut violation = Violation::new(Reason::Rule, format!("the rule `{}` {outcome}", self.excerpt));
        violation.path = self.need.common_path();
        violation
    }

    /// The library's own texts quote values.
    fn explain(&self, error: &ExecutionError) -> String {
        use ExecutionError::*;
        match error {
            NoSuchKey(name) if self.need.mentions(name) => format!("there is no field {name}"),
            NoSuchKey(_) => "a map lacks the key that is asked for".into(),
            NoSuchOverload(error) => {
                let types = error.argument_types().iter().map(|name| name.trim_end_matches("_type"));
                let types: Vec<_> = types.map(|name| name.trim_start_matches("google.protobuf.")).collect();
                match (error.function(), types.first()) {
                    ("_._" | "select" | "has" | "?", Some(holder)) => format!("{holder} has no fields"),
                    (name, _) => {
                        format!("{} does not apply to {}", name.trim_matches('_'), types.join(" and "))
                    }
                }
            }
            UnexpectedType { got, want } => format!("expected {want}, found {got}"),
            FunctionError { function, .. } => format!("{function}() cannot take this value"),
            DivisionByZero(_) | RemainderByZero(_) => "it divides by zero".into(),
            Overflow(..) => "a result is too large for its type".into(),
            IndexOutOfBounds(_) => "an index is outside its list".into(),
            IterationBudgetExceeded { .. } => format!("its loops take more than {MAX_ITERATIONS} steps"),
            _ => "an operation does not apply to these values".into(),
        }
    }
}

/// The value of a literal or a constant.
pub fn known<'a>(expr: &'a IdedExpr, constants: &'a [Value<'static>]) -> Option<&'a (dyn Val + 'a)> {
    match &expr.expr {
        Expr::Ident(name) => named_constant(name, constants),
        Expr::Literal(literal) => borrowed(literal.to_val()),
        _ => None,
    }
}

/// Evaluates an expression that does not read the message.
pub fn constant(expr: &IdedExpr, constants: &[Value<'static>]) -> Result<Value<'static>, ExecutionError> {
    let mut context = ROOT.new_inner_scope();
    for name in expr.references().variables() {
        if let Some(value) = constant_index(name).and_then(|index| constants.get(index)) {
            context.add_variable_as_val(name, value.clone());
        }
    }
    cel::Value::resolve_val(expr, &context).map(CowVal::into_owned)
}

fn constant_index(name: &str) -> Option<usize> {
    name.strip_prefix(CONSTANT)?.parse().ok()
}

fn named_constant<'a>(name: &str, constants: &'a [Value<'static>]) -> Option<&'a (dyn Val + 'a)> {
    Some(constants.get(constant_index(name)?)?.as_ref())
}

pub fn borrowed<'b, 'v>(value: CowVal<'b, 'v>) -> Option<&'b (dyn Val + 'v)> {
    match value {
        CowVal::Borrowed(value) => Some(value),
        CowVal::Owned(_) => None,
    }
}

struct Scope<'a> {
    this: &'a dyn Val,
    constants: &'a [Value<'static>],
}

impl Scope<'_> {
    fn evaluate(&self, expr: &IdedExpr) -> Result<cel::Value, ExecutionError> {
        if let Some(holds) = Shortcut::new(self.this, self.constants).holds(expr) {
            return Ok(holds.into());
        }
        let mut context = ROOT.new_inner_scope();
        context.set_variable_resolver(self);
        context.resolve(expr)
    }
}

impl VariableResolver for Scope<'_> {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        (name == THIS)
            .then_some(self.this)
            .or_else(|| named_constant(name, self.constants))
            .map(CowVal::Borrowed)
    }
}
