//! Walks the fields, operators, calls and tests of all items that most rules are made of, several times faster
//! than the interpreter. On anything else, and on any error, it gives up and leaves the rule to the interpreter.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, operators as cel_name};
use cel::common::types::{CelBool, CelString};
use cel::common::value::{CowVal, Val};
use smallvec::SmallVec;

use super::evaluate::{THIS, borrowed, known};
use super::operators::{ENV, MAX_ITERATIONS, Operator, truth};
use super::value::Value;

pub struct Shortcut<'a> {
    /// The innermost is last.
    variables: SmallVec<[(&'a str, &'a dyn Val); 5]>,
    constants: &'a [Value<'static>],
    iterations: u64,
}

impl<'a> Shortcut<'a> {
    pub fn new(this: &'a dyn Val, constants: &'a [Value<'static>]) -> Self {
        Self { variables: smallvec::smallvec![(THIS, this)], constants, iterations: 0 }
    }

    pub fn holds(&mut self, expr: &'a IdedExpr) -> Option<bool> {
        self.value(expr)?.downcast_ref::<CelBool>().map(|holds| *holds.inner())
    }

    fn value(&mut self, expr: &'a IdedExpr) -> Option<CowVal<'a, 'a>> {
        match &expr.expr {
            Expr::Ident(name) => {
                let variable = self.variables.iter().rfind(|(known, _)| known == name);
                variable
                    .map(|(_, value)| *value)
                    .or_else(|| known(expr, self.constants))
                    .map(CowVal::Borrowed)
            }
            Expr::Select(select) => self.part(&select.operand, &CelString::from(select.field.as_str())),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(each) => self.quantify(each).map(truth),
            _ => known(expr, self.constants).map(CowVal::Borrowed),
        }
    }

    fn part(&mut self, holder: &'a IdedExpr, key: &dyn Val) -> Option<CowVal<'a, 'a>> {
        borrowed(self.value(holder)?)?.as_indexer()?.get(key).ok()
    }

    fn call(&mut self, call: &'a CallExpr) -> Option<CowVal<'a, 'a>> {
        match (call.func_name.as_str(), &call.args[..]) {
            (name, [left, right]) if let Some(operator) = Operator::named(name) => {
                operator.apply_to(&self.value(left)?, &*self.value(right)?).ok()
            }
            (cel_name::LOGICAL_AND, [left, right]) => Some(truth(self.holds(left)? && self.holds(right)?)),
            (cel_name::LOGICAL_OR, [left, right]) => Some(truth(self.holds(left)? || self.holds(right)?)),
            (cel_name::LOGICAL_NOT, [operand]) => Some(truth(!self.holds(operand)?)),
            (cel_name::NOT_STRICTLY_FALSE, [operand]) => self.holds(operand).map(truth),
            (cel_name::CONDITIONAL, [test, yes, no]) => {
                let chosen = if self.holds(test)? { yes } else { no };
                self.value(chosen)
            }
            (cel_name::INDEX, [holder, key]) => {
                let key = self.value(key)?;
                self.part(holder, &*key)
            }
            (name, args) => {
                let function = ENV.function(name)?;
                let args = call.target.as_deref().into_iter().chain(args);
                let args: Vec<_> = args.map(|arg| self.value(arg)).collect::<Option<_>>()?;
                function.find_overload(call.target.is_some(), &args)?(args).ok()
            }
        }
    }

    /// A loop whose running result is true or false: `all` and `exists`.
    fn quantify(&mut self, each: &'a ComprehensionExpr) -> Option<bool> {
        let so_far = |holds| borrowed(truth(holds));
        let first = so_far(self.holds(&each.accu_init).filter(|_| each.iter_var2.is_none())?)?;
        let mut items = borrowed(self.value(&each.iter_range)?)?.as_iterable()?.iter();
        let own = self.variables.len();
        self.variables.push((&each.accu_var, first));
        while let Some(item) = items.next() {
            self.iterations += 1;
            if self.iterations > MAX_ITERATIONS {
                return None;
            }
            if !self.holds(&each.loop_cond)? {
                break;
            }
            self.variables.push((&each.iter_var, item));
            self.variables[own].1 = so_far(self.holds(&each.loop_step)?)?;
            self.variables.pop();
        }
        let holds = self.holds(&each.result);
        self.variables.pop();
        holds
    }
}
