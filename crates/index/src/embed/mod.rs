//! The embedding model, fetched and loaded on first use. A failure is never remembered, so the
//! next call tries again.

mod encoder;

use std::path::PathBuf;
use std::sync::Arc;

use ibeam_host::hub::Hub;
use tokio::sync::{Mutex, OnceCell};

use self::encoder::Encoder;
use crate::format::pack::Vector;
use crate::{IndexError, cpu};

const MODEL: &str = "onnx/model_quantized.onnx";
const TOKENIZER: &str = "tokenizer.json";

pub struct Embedder {
    hub: Hub,
    source: String,
    downloading: Arc<Mutex<()>>,
    /// Loading is apart from downloading, because a query may wait for the one but not the other.
    encoder: OnceCell<Arc<Encoder>>,
}

impl Embedder {
    /// `source` is a hub repository, or a folder, with `onnx/model_quantized.onnx` and
    /// `tokenizer.json`. Nothing is read yet.
    pub fn new(hub: Hub, source: String) -> Arc<Self> {
        Arc::new(Self { hub, source, downloading: Arc::default(), encoder: OnceCell::new() })
    }

    /// Vectors can be compared only if their tags are equal.
    pub(crate) fn tag(&self) -> String {
        format!("{}, {}", self.source, encoder::RECIPE)
    }

    /// The vectors of `texts`, in order. Only background work asks `give_way`, before each text,
    /// and once that is true the rest get none. Work also stops if the caller leaves.
    pub(crate) async fn texts(
        &self,
        texts: Vec<String>,
        background: bool,
        give_way: impl Fn() -> bool + Send + 'static,
    ) -> Result<Vec<Option<Vector>>, IndexError> {
        let encoder = match self.encoder.get() {
            Some(encoder) => encoder.clone(),
            None => {
                let _only_download = self.downloading.lock().await;
                self.load(self.download().await?).await?
            }
        };
        let caller = Arc::new(());
        let watch = Arc::downgrade(&caller);
        let abandoned = move || watch.strong_count() == 0;
        let work = move || match background {
            true => encoder.background(&texts, || abandoned() || give_way()),
            false => encoder.foreground(&texts, abandoned),
        };
        cpu::run(work).await.map_err(failure)
    }

    /// `None` while the model is not on this machine.
    pub(crate) async fn query(
        self: &Arc<Self>,
        text: String,
    ) -> Result<Option<Vector>, IndexError> {
        let cached = |file| self.hub.cached(&self.source, file);
        let encoder = if let Some(encoder) = self.encoder.get() {
            encoder.clone()
        } else if let Some(files) = cached(MODEL).zip(cached(TOKENIZER)) {
            self.load(files).await?
        } else {
            self.start_download();
            return Ok(None);
        };
        cpu::run(move || encoder.query(&text)).await.map(Some).map_err(failure)
    }

    /// A new replica of a fully embedded index is never asked to embed, but its queries need the
    /// model too.
    fn start_download(self: &Arc<Self>) {
        let Ok(only_download) = self.downloading.clone().try_lock_owned() else { return };
        let embedder = self.clone();
        tokio::spawn(async move {
            if let Err(error) = embedder.download().await {
                tracing::warn!(%error, "queries have no vectors");
            }
            drop(only_download);
        });
    }

    async fn download(&self) -> Result<(PathBuf, PathBuf), IndexError> {
        let fetch = |file| self.hub.fetch(&self.source, file, |_, _| {});
        let model = fetch(MODEL).await.map_err(IndexError::embedder)?;
        Ok((model, fetch(TOKENIZER).await.map_err(IndexError::embedder)?))
    }

    async fn load(
        &self,
        (model, tokenizer): (PathBuf, PathBuf),
    ) -> Result<Arc<Encoder>, IndexError> {
        let load = || cpu::run(move || Encoder::load(&model, &tokenizer).map(Arc::new));
        self.encoder.get_or_try_init(load).await.cloned().map_err(failure)
    }
}

fn failure(error: anyhow::Error) -> IndexError {
    IndexError::Embedder(format!("{error:#}"))
}
