use percent_encoding::percent_decode_str;
use url::Url;

/// A shorter one could not be told from ordinary text.
const SHORTEST: usize = 8;

/// The password of a URL, as it is written there and decoded. One that the URL also has elsewhere,
/// as in `postgres://postgres:postgres@db`, is no secret.
pub fn passwords_in(value: &str) -> impl Iterator<Item = String> + use<> {
    let url = Url::parse(value).ok();
    let written = url.as_ref().and_then(Url::password).filter(|it| value.matches(it).count() < 2);
    let decoded = written.map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned());
    [written.map(str::to_owned), decoded].into_iter().flatten().filter(|it| it.len() >= SHORTEST)
}
