//! Reads a sitemap, or an index of sitemaps (sitemaps.org).

use crate::text_file;
use flate2::read::MultiGzDecoder;
use quick_xml::{Reader, escape, events::Event};
use std::io::Read;

/// The protocol allows 50 MiB.
pub const MAX_SIZE: usize = 64 * 1024 * 1024;

pub enum Listing {
    /// One URL a line.
    Lines(String),
    Pages(Vec<String>),
    Sitemaps(Vec<String>),
}

/// The content may be compressed with gzip.
pub fn parse(mut bytes: Vec<u8>) -> Result<Listing, String> {
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let packed = std::mem::take(&mut bytes);
        let mut reader = MultiGzDecoder::new(&*packed).take(MAX_SIZE as u64 + 1);
        if reader.read_to_end(&mut bytes).map_err(|it| format!("its gzip is damaged: {it}"))?
            > MAX_SIZE
        {
            return Err(too_large());
        }
    }
    let text = text_file::decode(bytes)?;
    let xml = text.trim_start();
    if !xml.starts_with('<') {
        return Ok(Listing::Lines(text));
    }
    read_xml(xml).map_err(|problem| format!("it is no sitemap: {problem}"))
}

pub fn too_large() -> String {
    format!("it is over {} MiB", MAX_SIZE >> 20)
}

fn read_xml(xml: &str) -> Result<Listing, Box<dyn std::error::Error>> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().allow_dangling_amp = true;
    let (mut depth, mut is_index, mut in_location) = (0_usize, None, false);
    // An entry without a location stays empty, and is reported as a bad URL.
    let (mut locations, mut in_entry) = (Vec::<String>::new(), false);
    loop {
        let (event, is_empty) = match reader.read_event()? {
            Event::Empty(tag) => (Event::Start(tag), true),
            event => (event, false),
        };
        let text = match event {
            Event::Start(tag) => {
                let name = tag.local_name().as_ref().to_ascii_lowercase();
                match (depth, &*name) {
                    (0, "urlset" | "sitemapindex") if is_index.is_none() => {
                        is_index = Some(name != "urlset")
                    }
                    (0, _) => return Err("it is not one <urlset> or <sitemapindex>".into()),
                    (1, name) => {
                        in_entry = matches!(name, "url" | "sitemap");
                        locations.extend(in_entry.then(String::new));
                    }
                    _ => {}
                }
                // An image's location stands deeper.
                in_location = in_entry && depth == 2 && name == "loc" && !is_empty;
                depth += usize::from(!is_empty);
                continue;
            }
            Event::End(_) => {
                (depth, in_location) = (depth.saturating_sub(1), false);
                continue;
            }
            Event::Eof => break,
            _ if !in_location => continue,
            Event::Text(text) => text.into_inner().into_owned(),
            Event::CData(text) => text.into_inner().into_owned(),
            Event::GeneralRef(name) => {
                escape::unescape(&format!("&{};", name.into_inner()))?.into_owned()
            }
            _ => continue,
        };
        locations.last_mut().into_iter().for_each(|location| location.push_str(&text));
    }
    match is_index.filter(|_| depth == 0) {
        Some(true) => Ok(Listing::Sitemaps(locations)),
        Some(false) => Ok(Listing::Pages(locations)),
        None => Err("it ends too early".into()),
    }
}
