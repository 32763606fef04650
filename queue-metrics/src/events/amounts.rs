//! Resources and containers in a log. The ledger's sums wrap, so whatever overflows is refused here.

use super::error::{Cause, excerpt};
use super::fields::Fields;
use super::numbers::{self, Range};
use crate::resource::{BYTES_PER_MB, MEMORY_BYTES, MEMORY_MB, MILLICORES, MILLICORES_PER_VCORE, VCORES};
use crate::{Containers, Resource};

/// Reads a resource whose custom types are among `types`.
pub(super) fn resource(types: &Resource, range: Range) -> impl Fn(&str) -> Result<Resource, Cause> {
    move |json| {
        let mut amounts = Fields::parse(json)?;
        let mut resource = Resource::exact(
            in_either_unit(&mut amounts, MEMORY_MB, BYTES_PER_MB, MEMORY_BYTES, range)?,
            in_either_unit(&mut amounts, VCORES, MILLICORES_PER_VCORE, MILLICORES, range)?,
        );
        for (name, json) in &amounts.0 {
            let name = declared(name.trim(), types)?;
            if resource.entries().iter().any(|(own, _)| **own == *name) {
                return Err(format!("`{name}` is given twice"));
            }
            resource = resource
                .with(name, range.whole(json, String::new).map_err(|cause| format!("`{name}`: {cause}"))?);
        }
        Ok(resource)
    }
}

/// Takes `containers`, and `each` or `total`.
pub(super) fn containers(fields: &mut Fields<'_>, types: &Resource) -> Result<Containers, Cause> {
    let count = fields.required("containers", numbers::count)?;
    match (
        fields.optional("each", resource(types, Range::Held))?,
        fields.optional("total", resource(types, Range::Held))?,
    ) {
        (Some(each), None) if each.amounts().any(|amount| amount.checked_mul(count).is_none()) => {
            Err(format!("`each` times {count} containers overflows 64 bits"))
        }
        (Some(each), None) => Ok(Containers::each(count.cast_unsigned(), each)),
        (None, Some(total)) => Ok(Containers::total(count.cast_unsigned(), total)),
        (None, None) => Err("`each` or `total` is missing".to_owned()),
        (Some(_), Some(_)) => Err("give `each` or `total`, not both".to_owned()),
    }
}

/// The amount in the `fine` unit, of which `scale` make a `coarse` one.
fn in_either_unit(
    amounts: &mut Fields<'_>,
    coarse: &str,
    scale: i64,
    fine: &str,
    range: Range,
) -> Result<i64, Cause> {
    let whole_units = |json| range.whole(json, || format!("; for a part, use `{fine}`"));
    match (
        amounts.optional(coarse, whole_units)?,
        amounts.optional(fine, |json| range.whole(json, String::new))?,
    ) {
        (Some(_), Some(_)) => Err(format!("give `{coarse}` or `{fine}`, not both")),
        (Some(i64::MAX), None) if range == Range::Limit => Ok(i64::MAX),
        (Some(amount), None) => amount
            .checked_mul(scale)
            .ok_or_else(|| format!("`{coarse}`: {amount} overflows 64 bits as `{fine}`")),
        (None, amount) => Ok(amount.unwrap_or(0)),
    }
}

/// The declared type that `name` spells: exactly, or else in another case if only one type fits.
fn declared<'a>(name: &str, types: &'a Resource) -> Result<&'a str, Cause> {
    let names = || types.entries().iter().map(|(own, _)| &**own);
    let alike: Vec<&str> = names().filter(|own| own.eq_ignore_ascii_case(name)).collect();
    let only = alike.first().copied().filter(|_| alike.len() == 1);
    only.or_else(|| names().find(|&own| own == name)).ok_or_else(|| {
        let known: Vec<&str> =
            [MEMORY_MB, VCORES, MEMORY_BYTES, MILLICORES].into_iter().chain(names()).collect();
        format!(
            "`{}` is not declared in yarn.resource-types of the XML configuration; the known types are {}",
            excerpt(name),
            known.join(", ")
        )
    })
}
