//! What a server can do to an attempt, and how often.

use rand::{Rng, RngExt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// A TCP reset after the request was read. On HTTP/2 it takes other requests with it.
    Reset,
    /// No answer: a closed connection on HTTP/1, a reset stream on HTTP/2.
    Abort,
    /// `REFUSED_STREAM`, the one fault after which any request may come again. HTTP/2 only.
    Refuse,
    /// A good answer, and then the connection winds down.
    GoAway,
    StallHead,
    StallBody,
    CutBody,
    /// A cut body, of a file that has changed by the time that the rest is asked for.
    CutAndChange,
    TooManyRequests,
    /// A 429 whose head arrives and whose body does not.
    Cut429,
    /// A 503 after the first frame of an upload.
    MidUpload503,
    BadGateway,
    /// With status 200.
    BlockPage,
    /// A 401, which any request may follow once. Only for a client that has a token.
    Unauthorized,
}

impl Fault {
    /// In a thousand attempts.
    pub const SHARES: [(Self, u32); 14] = [
        (Self::Reset, 3),
        (Self::Abort, 15),
        (Self::Refuse, 10),
        (Self::GoAway, 5),
        (Self::StallHead, 5),
        (Self::StallBody, 5),
        (Self::CutBody, 50),
        (Self::CutAndChange, 10),
        (Self::TooManyRequests, 20),
        (Self::MidUpload503, 60),
        (Self::BadGateway, 15),
        (Self::BlockPage, 10),
        (Self::Cut429, 10),
        (Self::Unauthorized, 15),
    ];

    pub fn draw(rng: &mut impl Rng) -> Option<Self> {
        let (lot, mut end) = (rng.random_range(0..1000), 0);
        Self::SHARES.into_iter().find_map(|(fault, share)| {
            end += share;
            (lot < end).then_some(fault)
        })
    }
}
