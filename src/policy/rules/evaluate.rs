//! Runs a rule on a decoded message, and words the outcome with none of the message's values.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use cel::common::ast::{CallExpr, Expr, operators as cel_name};
use cel::common::types::{CelBool, CelString};
use cel::common::value::{CowVal, Val};
use cel::context::VariableResolver;
use cel::{Context, ExecutionError, IdedExpr};

use super::compile::Program;
use super::operators::{ENV, MAX_ITERATIONS, Operator, truth};
use super::value::Value;
use crate::validate::{Reason, Violation};

pub const THIS: &str = "this";
/// Starts the name of a constant. No name in a rule's text can.
pub const CONSTANT: char = '#';

static ROOT: LazyLock<Context<'static, 'static>> = LazyLock::new(|| Context::with_env(ENV.clone()));

impl Program {
    pub fn check(&self, this: &dyn Val) -> Result<(), Violation> {
        let scope = Scope { this, constants: &self.constants };
        let outcome = match scope.holds(&self.tree) {
            Some(holds) => Ok(cel::Value::Bool(holds)),
            None => scope.interpret(&self.tree),
        };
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
        let mut violation = Violation::new(Reason::Rule, format!("the rule `{}` {outcome}", self.text));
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

fn borrowed<'b, 'v>(value: CowVal<'b, 'v>) -> Option<&'b (dyn Val + 'v)> {
    match value {
        CowVal::Borrowed(value) => Some(value),
        CowVal::Owned(_) => None,
    }
}

struct Scope<'a> {
    this: &'a dyn Val,
    constants: &'a [Value<'static>],
}

impl<'a> Scope<'a> {
    fn interpret(&self, expr: &IdedExpr) -> Result<cel::Value, ExecutionError> {
        let mut context = ROOT.new_inner_scope();
        context.set_variable_resolver(self);
        catch_unwind(AssertUnwindSafe(|| context.resolve(expr)))
            .unwrap_or_else(|_| Err(ExecutionError::InternalError(String::new())))
    }

    /// Walks the fields and operators that most rules are made of, several times faster than the interpreter.
    /// On any error it gives up, and leaves the interpreter to say what that means.
    fn walk(&self, expr: &'a IdedExpr) -> Option<CowVal<'a, 'a>> {
        match &expr.expr {
            Expr::Ident(name) if name == THIS => Some(CowVal::Borrowed(self.this)),
            Expr::Select(select) => {
                let name = CelString::from(select.field.as_str());
                borrowed(self.walk(&select.operand)?)?.as_indexer()?.get(&name).ok()
            }
            Expr::Call(call) => self.call(call),
            _ => known(expr, self.constants).map(CowVal::Borrowed),
        }
    }

    fn call(&self, call: &'a CallExpr) -> Option<CowVal<'a, 'a>> {
        match (call.func_name.as_str(), &call.args[..]) {
            (cel_name::LOGICAL_AND, [left, right]) => Some(truth(self.holds(left)? && self.holds(right)?)),
            (cel_name::LOGICAL_OR, [left, right]) => Some(truth(self.holds(left)? || self.holds(right)?)),
            (cel_name::LOGICAL_NOT, [operand]) => Some(truth(!self.holds(operand)?)),
            (cel_name::CONDITIONAL, [test, yes, no]) => self.walk(if self.holds(test)? { yes } else { no }),
            (cel_name::INDEX, [holder, key]) => {
                borrowed(self.walk(holder)?)?.as_indexer()?.get(&*self.walk(key)?).ok()
            }
            ("size", [holder]) => Some(CowVal::owned(self.walk(holder)?.as_sizer()?.size())),
            (name, [left, right]) => {
                let operator = Operator::named(name)?;
                operator.apply_to(&self.walk(left)?, &*self.walk(right)?).ok()
            }
            _ => None,
        }
    }

    fn holds(&self, expr: &'a IdedExpr) -> Option<bool> {
        self.walk(expr)?.downcast_ref::<CelBool>().map(|holds| *holds.inner())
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
