//! Content codings, as far as the decompression layer does not handle them.

use async_compression::tokio::bufread::GzipDecoder;
use bytes::{Bytes, BytesMut};
use futures_util::{TryStreamExt, stream};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderValue, Response};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use std::io;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio_util::io::StreamReader;
use tower::BoxError;

const GZIP_FIRST_BYTE: u8 = 0x1f;

pub type RawBody = UnsyncBoxBody<Bytes, BoxError>;

/// Decodes gzip, of which that layer reads only the first member, and gives any other coding the
/// one spelling that the layer knows.
pub fn prepare<B>(response: Response<B>) -> Response<RawBody>
where
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let (mut head, body) = response.into_parts();
    let body = body.map_err(Into::into).boxed_unsync();
    let lines = head.headers.get_all(CONTENT_ENCODING).iter();
    let all = lines.map(|line| String::from_utf8_lossy(line.as_bytes()).to_ascii_lowercase());
    let all = all.collect::<Vec<_>>().join(",");
    let codings = all.split(',').map(|coding| coding.trim().trim_start_matches("x-"));
    let codings = codings.filter(|coding| !["", "identity", "none", "utf-8"].contains(coding));
    match HeaderValue::try_from(codings.collect::<Vec<_>>().join(",")) {
        Ok(value) if value == "gzip" => {
            head.headers.remove(CONTENT_ENCODING);
            head.headers.remove(CONTENT_LENGTH);
            return Response::from_parts(head, gunzip(body));
        }
        Ok(value) if value.is_empty() => drop(head.headers.remove(CONTENT_ENCODING)),
        Ok(value) => drop(head.headers.insert(CONTENT_ENCODING, value)),
        Err(_) => {}
    }
    Response::from_parts(head, body)
}

fn gunzip(body: RawBody) -> RawBody {
    let reader = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
    let frames = stream::try_unfold(
        (GzipDecoder::new(reader), true),
        |(mut decoder, is_first)| async move {
            if is_first && decoder.get_mut().fill_buf().await?.is_empty() {
                return Ok(None);
            }
            let mut chunk = BytesMut::with_capacity(32 * 1024);
            while decoder.read_buf(&mut chunk).await? == 0 {
                if !has_another_member(decoder.get_mut()).await? {
                    return Ok::<_, BoxError>(None);
                }
                decoder = GzipDecoder::new(decoder.into_inner());
            }
            Ok(Some((Frame::data(chunk.freeze()), (decoder, false))))
        },
    );
    StreamBody::new(frames).boxed_unsync()
}

/// Passes over padding. Anything else after a member is ignored, as gzip and browsers do.
async fn has_another_member(reader: &mut (impl AsyncBufRead + Unpin)) -> io::Result<bool> {
    loop {
        let rest = reader.fill_buf().await?;
        match rest.iter().take_while(|byte| **byte == 0 || byte.is_ascii_whitespace()).count() {
            0 => return Ok(rest.first() == Some(&GZIP_FIRST_BYTE)),
            padding => reader.consume(padding),
        }
    }
}
