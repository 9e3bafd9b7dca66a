//! Bars, and the instruments, calendars and timeframes that they belong to.

mod bar;
mod bucket;
mod calendar;
mod feed;
mod growing;
mod instrument;
mod joiner;
mod packed;
mod session;
mod ticker;
mod timeframe;
mod transform;
mod update;

pub use bar::{Bar, Source};
pub use bucket::Bucket;
pub use calendar::{Calendar, SessionSpan};
pub use feed::{DatedSeries, Feed, Frame, Market, PortfolioMarket};
pub use growing::{ChartUpdate, MarketUpdater};
pub use instrument::Instrument;
pub use joiner::BarJoiner;
pub use packed::{pack_bars, unpack_bars};
pub use session::TradingSession;
pub use ticker::{HEIKIN_ASHI, Ticker, futures_root};
pub use timeframe::Timeframe;
pub use transform::{aggregate, heikin_ashi};
pub use update::{FeedId, SeriesId, Update};
