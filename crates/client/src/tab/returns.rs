//! The carriage returns that were dropped from a reply, which its scores' offsets still count.

#[derive(Default)]
pub(super) struct Returns {
    bytes_seen: usize,
    offsets: Vec<usize>,
}

impl Returns {
    pub(super) fn drop_from(&mut self, piece: &str) -> String {
        self.offsets.extend(piece.match_indices('\r').map(|(at, _)| self.bytes_seen + at));
        self.bytes_seen += piece.len();
        piece.replace('\r', "")
    }

    pub(super) fn without(&self, offset: u32) -> u32 {
        offset - self.offsets.partition_point(|&at| at < offset as usize) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_score_stays_with_its_token_when_carriage_returns_are_dropped() {
        let mut returns = Returns::default();
        let text = ["é\r\nb\r", "\nc"].map(|piece| returns.drop_from(piece)).concat();
        let from = [0, 2, 4, 7].map(|offset| &text[returns.without(offset) as usize..]);
        assert_eq!(from, ["é\nb\nc", "\nb\nc", "b\nc", "c"]);
    }
}
