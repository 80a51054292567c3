//! The universal functions whose parameters or results differ between the crate and Bazel.

use std::cmp::Ordering;
use std::sync::LazyLock;

use cupel_base::Event;
use starlark::environment::GlobalsBuilder;
use starlark::eval::{Arguments, Evaluator};
use starlark::starlark_module;
use starlark::values::list::AllocList;
use starlark::values::none::{NoneOr, NoneType};
use starlark::values::tuple::UnpackTuple;
use starlark::values::{FrozenValue, Heap, Value};

use super::{methods, printer};
use crate::bridge;
use crate::error::{self, Raise};
use crate::evaluation::{call_location, context, run};

#[starlark_module]
pub(super) fn register(builder: &mut GlobalsBuilder) {
    fn fail<'v>(
        #[starlark(args)] args: UnpackTuple<Value<'v>>,
        #[starlark(require = named, default = NoneOr::None)] msg: NoneOr<Value<'v>>,
        #[starlark(require = named, default = NoneOr::None)] attr: NoneOr<&str>,
        #[starlark(require = named, default = " ")] sep: &str,
    ) -> starlark::Result<NoneType> {
        let text = joined(msg.into_option().into_iter().chain(args), sep);
        match attr.into_option() {
            Some(attr) => error::fail(format!("attribute {attr}: {text}")),
            None => error::fail(if text.is_empty() { "`fail` was called".into() } else { text }),
        }
    }

    fn print<'v>(
        #[starlark(args)] args: UnpackTuple<Value<'v>>,
        #[starlark(require = named, default = " ")] sep: &str,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<NoneType> {
        if !run(eval).evaluation.quiet {
            context(eval).report(Event::Print { location: call_location(eval), text: joined(args, sep) });
        }
        Ok(NoneType)
    }

    #[starlark(speculative_exec_safe)]
    fn str<'v>(#[starlark(require = pos)] x: Value<'v>, heap: Heap<'v>) -> starlark::Result<Value<'v>> {
        Ok(if x.unpack_str().is_some() { x } else { heap.alloc(joined([x], "")) })
    }

    #[starlark(speculative_exec_safe)]
    fn repr<'v>(#[starlark(require = pos)] x: Value<'v>) -> starlark::Result<String> {
        let mut text = String::new();
        printer::write_repr(x, &mut text);
        Ok(text)
    }

    #[starlark(speculative_exec_safe)]
    fn r#type<'v>(#[starlark(require = pos)] x: Value<'v>, heap: Heap<'v>) -> starlark::Result<Value<'v>> {
        let name = bridge::type_name(x);
        Ok(if name == x.get_type() { x.get_type_value().to_value() } else { heap.alloc(name) })
    }

    fn dict<'v>(args: &Arguments<'v, '_>, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<Value<'v>> {
        static DICT: LazyLock<FrozenValue> = LazyLock::new(|| super::standard("dict").unwrap_or_default());
        methods::call_with_dict(DICT.to_value(), args, eval)
    }

    fn getattr<'v>(
        #[starlark(require = pos)] x: Value<'v>,
        #[starlark(require = pos)] name: &str,
        #[starlark(require = pos)] default: Option<Value<'v>>,
        heap: Heap<'v>,
    ) -> starlark::Result<Value<'v>> {
        match default {
            Some(default) if !x.has_attr(name, heap) => Ok(default),
            _ => x.get_attr(name, heap)?.map_or_else(|| Err(bridge::missing_field(x, name)).raise(), Ok),
        }
    }

    fn enumerate<'v>(
        list: Value<'v>,
        #[starlark(default = 0)] start: i32,
        heap: Heap<'v>,
    ) -> starlark::Result<Value<'v>> {
        Ok(heap.alloc(AllocList((i64::from(start)..).zip(list.iterate(heap)?))))
    }

    fn sorted<'v>(
        #[starlark(require = pos)] iterable: Value<'v>,
        #[starlark(default = NoneOr::None)] key: NoneOr<Value<'v>>,
        #[starlark(require = named, default = false)] reverse: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        let items = keyed(iterable.iterate(eval.heap())?.collect(), key, eval)?;
        let items = merge_sort(items, if reverse { Ordering::Greater } else { Ordering::Less })?;
        Ok(eval.heap().alloc(AllocList(items.into_iter().map(|(_, item)| item))))
    }

    fn min<'v>(
        #[starlark(args)] args: UnpackTuple<Value<'v>>,
        #[starlark(require = named, default = NoneOr::None)] key: NoneOr<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        extreme(args.items, key, Ordering::Less, eval)
    }

    fn max<'v>(
        #[starlark(args)] args: UnpackTuple<Value<'v>>,
        #[starlark(require = named, default = NoneOr::None)] key: NoneOr<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<Value<'v>> {
        extreme(args.items, key, Ordering::Greater, eval)
    }
}

fn joined<'v>(values: impl IntoIterator<Item = Value<'v>>, separator: &str) -> String {
    let mut text = String::new();
    for (index, value) in values.into_iter().enumerate() {
        text.push_str(if index == 0 { "" } else { separator });
        printer::write_str(value, &mut text);
    }
    text
}

/// An item behind the key that it is compared by.
type Keyed<'v> = (Value<'v>, Value<'v>);

fn keyed<'v>(
    items: Vec<Value<'v>>,
    key: NoneOr<Value<'v>>,
    eval: &mut Evaluator<'v, '_, '_>,
) -> starlark::Result<Vec<Keyed<'v>>> {
    let key = key.into_option();
    items
        .into_iter()
        .map(|item| Ok((key.map_or(Ok(item), |key| eval.eval_function(key, &[item], &[]))?, item)))
        .collect()
}

/// A stable sort that stops at the first comparison that fails; the standard one may panic after that.
fn merge_sort(mut left: Vec<Keyed<'_>>, first: Ordering) -> starlark::Result<Vec<Keyed<'_>>> {
    if left.len() < 2 {
        return Ok(left);
    }
    let mut merged = Vec::with_capacity(left.len());
    let mut right = merge_sort(left.split_off(left.len() / 2), first)?.into_iter().peekable();
    for item in merge_sort(left, first)? {
        while let Some(next) = right.peek()
            && next.0.compare(item.0)? == first
        {
            merged.extend(right.next());
        }
        merged.push(item);
    }
    merged.extend(right);
    Ok(merged)
}

fn extreme<'v>(
    mut items: Vec<Value<'v>>,
    key: NoneOr<Value<'v>>,
    better: Ordering,
    eval: &mut Evaluator<'v, '_, '_>,
) -> starlark::Result<Value<'v>> {
    if let [only] = items[..] {
        items = only.iterate(eval.heap())?.collect();
    }
    let mut items = keyed(items, key, eval)?.into_iter();
    let Some(first) = items.next() else { return error::fail("expected at least one item") };
    let best = items
        .try_fold(first, |best, item| item.0.compare(best.0).map(|order| if order == better { item } else { best }));
    Ok(best?.1)
}
