//! Strings that match a regular expression.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};

const MAX_BYTES: usize = 1 << 16;
const EXTRA_REPEATS: u32 = 6;

/// `None` for a pattern with look-around or back-references.
pub fn matching(pattern: &str, rng: &mut Rng) -> Option<String> {
    // JSON Schema's `\d` and `\w` are ASCII alone, and so much quicker to build.
    let parse = |unicode| regex_syntax::ParserBuilder::new().unicode(unicode).build().parse(pattern).ok();
    let mut text = String::new();
    write(&parse(false).or_else(|| parse(true))?, rng, &mut text).map(|()| text)
}

fn write(pattern: &Hir, rng: &mut Rng, text: &mut String) -> Option<()> {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) => text.push_str(str::from_utf8(&literal.0).ok()?),
        HirKind::Class(Class::Bytes(class)) => text.push(one_of(&class.to_unicode_class()?, rng)?),
        HirKind::Class(Class::Unicode(class)) => text.push(one_of(class, rng)?),
        HirKind::Capture(group) => write(&group.sub, rng, text)?,
        HirKind::Concat(parts) => parts.iter().try_for_each(|part| write(part, rng, text))?,
        HirKind::Alternation(branches) => write(rng.choice(branches)?, rng, text)?,
        HirKind::Repetition(repeated) => {
            let most = repeated.max.unwrap_or(u32::MAX).min(repeated.min.saturating_add(EXTRA_REPEATS));
            (0..rng.u32(repeated.min..=most)).try_for_each(|_| write(&repeated.sub, rng, text))?;
        }
    }
    (text.len() <= MAX_BYTES).then_some(())
}

/// A visible ASCII character, where the class has one.
fn one_of(class: &regex_syntax::hir::ClassUnicode, rng: &mut Rng) -> Option<char> {
    let visible: Vec<_> =
        class.iter().flat_map(|range| range.start().max('!')..=range.end().min('~')).collect();
    rng.choice(visible).or_else(|| Some(class.iter().next()?.start()))
}
