//! The framing of the GDB remote protocol.

/// Far above the packet size of any server, and it also bounds what run lengths may expand to.
const LONGEST: usize = 1 << 20;

/// What a server can send.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Incoming {
    Ack,
    /// A request to send the last packet again.
    Nack,
    Packet(Vec<u8>),
    /// A packet that answers no request.
    Notification(Vec<u8>),
    /// A packet whose checksum is wrong.
    Damaged,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the server sent a packet of more than {LONGEST} bytes")]
pub struct TooLong;

/// Turns bytes into frames, however they are cut up on their way.
#[derive(Default)]
pub struct Decoder {
    state: State,
    is_notification: bool,
    body: Vec<u8>,
    sum: u8,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Between,
    Body,
    RunLength,
    Checksum,
    ChecksumEnd(u8),
}

impl Decoder {
    pub fn push(&mut self, byte: u8) -> Result<Option<Incoming>, TooLong> {
        match (self.state, byte) {
            (State::Between, b'+') => return Ok(Some(Incoming::Ack)),
            (State::Between, b'-') => return Ok(Some(Incoming::Nack)),
            (State::Between, b'%') | (_, b'$') => {
                *self =
                    Self { state: State::Body, is_notification: byte == b'%', ..Self::default() };
            }
            (State::Between, _) => {}
            (State::Body, b'#') => self.state = State::Checksum,
            (State::Body, b'*') => self.advance(byte, State::RunLength),
            (State::Body, _) => {
                self.body.push(byte);
                self.advance(byte, State::Body);
            }
            (State::RunLength, _) => {
                let last = self.body.last().copied().unwrap_or_default();
                self.body.extend(std::iter::repeat_n(last, byte.saturating_sub(29).into()));
                self.advance(byte, State::Body);
            }
            (State::Checksum, _) => self.state = State::ChecksumEnd(byte),
            (State::ChecksumEnd(first), _) => {
                let Self { is_notification, body, sum, .. } = std::mem::take(self);
                return Ok(Some(match number(&[first, byte]) == Some(sum.into()) {
                    false => Incoming::Damaged,
                    true if is_notification => Incoming::Notification(body),
                    true => Incoming::Packet(body),
                }));
            }
        }
        if self.body.len() > LONGEST { Err(TooLong) } else { Ok(None) }
    }

    fn advance(&mut self, byte: u8, state: State) {
        (self.sum, self.state) = (self.sum.wrapping_add(byte), state);
    }
}

/// Frames a request. Ours are text that needs no escapes.
pub fn encode(request: &str) -> String {
    format!("${request}#{:02x}", request.bytes().fold(0, u8::wrapping_add))
}

/// Undoes the escapes in a reply that holds binary data.
pub fn unescape(data: &[u8]) -> Vec<u8> {
    let mut bytes = data.iter().copied();
    std::iter::from_fn(|| match bytes.next()? {
        b'}' => bytes.next().map(|byte| byte ^ 0x20),
        byte => Some(byte),
    })
    .collect()
}

/// Reads a hexadecimal number.
pub fn number(digits: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn frames(bytes: &[u8]) -> Result<Vec<Incoming>, TooLong> {
        let mut decoder = Decoder::default();
        bytes.iter().filter_map(|&byte| decoder.push(byte).transpose()).collect()
    }

    #[test]
    fn runs_expand_and_damage_is_noticed() {
        let stream = format!("+noise{}$OK#00-%Stop:W00#95", encode("0* 1"));
        let expected = [
            Incoming::Ack,
            Incoming::Packet(b"00001".into()),
            Incoming::Damaged,
            Incoming::Nack,
            Incoming::Notification(b"Stop:W00".into()),
        ];
        let sum = b"Stop:W00".iter().copied().fold(0, u8::wrapping_add);
        assert_eq!(
            frames(stream.replace("#95", &format!("#{sum:02x}")).as_bytes()).unwrap(),
            expected
        );
        assert_eq!(unescape(b"a}]}\x03"), b"a}#");
    }

    #[test]
    fn a_packet_cannot_grow_without_bound() {
        assert_eq!(frames(format!("$0{}", "*~".repeat(20_000)).as_bytes()), Err(TooLong));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_packet_is_found_after_any_noise(noise: Vec<u8>, text in "[a-zA-Z0-9:;,]{0,40}") {
            let stream = [noise, encode(&text).into_bytes()].concat();
            prop_assert_eq!(frames(&stream).unwrap().pop(), Some(Incoming::Packet(text.into())));
        }
    }
}
