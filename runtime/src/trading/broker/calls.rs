//! The arguments of the calls that place orders. An omitted number or string is na.

use crate::base::value::{NA, Str};

/// The arguments of `strategy.entry` and `strategy.order`.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub id: Str,
    pub qty: f64,
    pub limit: f64,
    pub stop: f64,
    pub oca_name: Str,
    pub comment: Str,
    pub alert_message: Str,
    pub disable_alert: bool,
}

/// The effect of one order's fill on the others in its one-cancels-all group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OcaType {
    None,
    Cancel,
    Reduce,
}

/// The arguments of `strategy.close`. `strategy.close_all` ignores `id`, `qty` and `qty_percent`.
#[derive(Clone, Copy, Debug)]
pub struct Close {
    pub id: Str,
    pub qty: f64,
    pub qty_percent: f64,
    pub comment: Str,
    pub alert_message: Str,
    pub immediately: bool,
    pub disable_alert: bool,
}

/// The arguments of `strategy.exit`.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    pub limit: f64,
    pub stop: f64,
    pub qty: f64,
    pub qty_percent: f64,
    pub profit: f64,
    pub loss: f64,
    pub trail_price: f64,
    pub trail_points: f64,
    pub trail_offset: f64,
    pub id: Str,
    pub from_entry: Str,
    pub oca_name: Str,
    pub comment: Str,
    pub comment_profit: Str,
    pub comment_loss: Str,
    pub comment_trailing: Str,
    pub alert_message: Str,
    pub alert_profit: Str,
    pub alert_loss: Str,
    pub alert_trailing: Str,
    pub disable_alert: bool,
}

impl Exit {
    /// Whether the exit applies to the lots of the entry `id`.
    #[inline]
    pub(super) fn covers(&self, id: Str) -> bool {
        self.from_entry.is_na() || self.from_entry == id
    }

    /// Whether the exit names only prices, so that its levels are the same on every lot.
    #[inline]
    pub(super) fn has_only_prices(&self) -> bool {
        self.profit.is_nan() & self.loss.is_nan() & self.trail_price.is_nan() & self.trail_points.is_nan()
    }

    #[inline]
    pub(super) fn has_same_size(&self, other: &Self) -> bool {
        same_bits([self, other].map(|exit| [exit.qty, exit.qty_percent]))
    }

    #[inline]
    pub(super) fn has_prices(&self, limit: f64, stop: f64) -> bool {
        same_bits([[self.limit, self.stop], [limit, stop]])
    }

    /// Whether every argument is the same, apart from the two ids and the two prices.
    #[inline(always)]
    pub(super) fn has_same_terms(&self, other: &Self) -> bool {
        // The arguments are compared in groups that each fill a vector.
        same_bits([self, other].map(|exit| [exit.qty, exit.qty_percent, exit.profit, exit.loss]))
            && same_bits([self, other].map(|exit| [exit.trail_price, exit.trail_points, exit.trail_offset]))
            && self.texts()[3..].iter().zip(&other.texts()[3..]).fold(0, |bits, (a, b)| bits | (a.0 ^ b.0))
                == 0
            && (self.oca_name, self.disable_alert) == (other.oca_name, other.disable_alert)
    }

    #[inline(always)]
    pub(super) fn texts(&self) -> [Str; 11] {
        [
            self.id,
            self.from_entry,
            self.oca_name,
            self.comment,
            self.comment_profit,
            self.comment_loss,
            self.comment_trailing,
            self.alert_message,
            self.alert_profit,
            self.alert_loss,
            self.alert_trailing,
        ]
    }
}

/// Compares two arrays bit for bit, so that na equals na.
#[inline(always)]
fn same_bits<const N: usize>([these, those]: [[f64; N]; 2]) -> bool {
    these.iter().zip(those).fold(0, |difference, (a, b)| difference | (a.to_bits() ^ b.to_bits())) == 0
}

macro_rules! na_by_default {
    ($name:ident: [$($number:ident)*] [$($other:ident)*]) => {
        impl Default for $name {
            #[inline]
            fn default() -> Self {
                Self { $($number: NA,)* $($other: Default::default(),)* }
            }
        }
    };
}

na_by_default!(Entry: [qty limit stop] [id oca_name comment alert_message disable_alert]);
na_by_default!(Close: [qty qty_percent] [id comment alert_message immediately disable_alert]);
na_by_default!(Exit:
    [qty qty_percent profit limit loss stop trail_price trail_points trail_offset]
    [id from_entry oca_name comment comment_profit comment_loss comment_trailing
     alert_message alert_profit alert_loss alert_trailing disable_alert]
);
