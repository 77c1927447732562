//! Replaces variables in every value, and notes each reference. Keys stay as they are.

use std::rc::Rc;

use super::Ledger;
use crate::limits::Budget;
use crate::load::Environment;
use crate::yaml::{Kind, Node, Template, Use};
use crate::{ProblemKind, Result, template};

pub(crate) fn substitute(node: &mut Node, env: &Environment, ledger: &mut Ledger) -> Result<()> {
    let Some(source) = node.template.take() else {
        return node.children_mut().try_for_each(|child| substitute(child, env, ledger));
    };
    let expansion = template::expand(&source.written, &|name| env.lookup(name))
        .map_err(|limit| limit.at(&node.at))?;
    let price = Budget::price(&expansion.text) - 1 + expansion.references.len();
    ledger.budget.spend(price).map_err(|limit| limit.at(&node.at))?;

    let mut uses = Vec::new();
    for reference in expansion.references {
        let at = source.dollars.get(reference.ordinal).unwrap_or(&node.at).clone();
        if reference.is_unmet() {
            let (name, message) = (reference.name.clone(), reference.message().map(str::to_owned));
            ledger.problems.push(ProblemKind::RequiredVariable { name, message }.at(&at));
        }
        let supplier = env.get(&reference.name).map(|setting| setting.supplier.clone());
        uses.push(Use { reference, supplier, at });
    }
    let template = Rc::new(Template { written: source.written.clone(), dollars: Vec::new(), uses });
    ledger.templates.push(template.clone());
    node.template = Some(template);
    node.kind = Kind::String(expansion.text);
    if expansion.malformed {
        ledger.problems.push(node.invalid(template::MALFORMED));
    }
    Ok(())
}
