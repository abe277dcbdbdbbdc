//! Finds the smallest projection of a set that meets a target.

use super::bits::Bits;
use crate::bloom::fill::Fill;
use crate::bloom::sizing::{sizes_up_from, smallest};
use crate::target::Target;

/// Returns the fewest blocks at which `bits` still meets `target`, if that is fewer than it has.
/// `fill` and `keys` are the current fill and key count of `bits`.
pub(super) fn smaller_block_count(
    bits: &Bits,
    fill: Fill,
    keys: u64,
    target: Target,
) -> Option<u64> {
    let (model, now) = (fill.model(), bits.shape().blocks());
    if let Target::BitsPerKey(_) = target {
        return Some(model.blocks(keys, target)).filter(|&blocks| blocks < now);
    }
    // Any projection at least doubles the load of a block.
    let saturation = Target::Saturation(model.saturation(target));
    let exact = model.blocks(fill.keys()?, saturation);
    let half_with_luck = now / 2 + now / 8 + 1;
    if now == 1 || exact > half_with_luck {
        return None;
    }
    let fits = |blocks| {
        let fill = bits.projected_fill(blocks);
        fill.meets(saturation) && fill.meets(target)
    };

    // A new block gets its share of the old ones and about one more, which straddles its edges.
    let guess = (exact as f64 * now as f64 / (now - exact).max(1) as f64) as u64;
    let sparse_enough = smallest(guess, guess >> 10, now - 1, |blocks| {
        bits.projected_fill(blocks).meets(saturation)
    });
    let projection = sparse_enough.and_then(|first| {
        sizes_up_from(first).take_while(|&blocks| blocks < now).find(|&blocks| fits(blocks))
    });

    // If the new count divides the old one, no old block straddles two new ones. So a smaller
    // divisor may fit too: with luck, even one an eighth below the exact size.
    let worth_trying = exact - exact / 8 - 1..projection.unwrap_or(now);
    let mut divisors: Vec<u64> = (1..=now.isqrt())
        .filter(|divisor| now % divisor == 0)
        .flat_map(|divisor| [divisor, now / divisor])
        .filter(|divisor| worth_trying.contains(divisor))
        .collect();
    divisors.sort_unstable();
    divisors.into_iter().find(|&blocks| fits(blocks)).or(projection)
}
