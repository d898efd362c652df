//! Finds a team's Temporal, by the settings as they are at each call.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ibeam_host::home::Home;
use ibeam_host::settings::Background;
use ibeam_workflows::{Control, Place, Trouble, local, task_queue};
use parking_lot::Mutex;
use tonic::Status;

use crate::runs::Key;

/// Then certificates are read again, so one that is renewed needs no restart.
const CONNECTION_LIFE: Duration = Duration::from_secs(60);

pub(crate) struct Temporal {
    home: Home,
    /// By task queue.
    connections: Mutex<HashMap<String, Connection>>,
}

struct Connection {
    made_from: (Background, Place),
    made_at: Instant,
    control: Control,
}

impl Temporal {
    pub(crate) fn new(home: &Home) -> Self {
        Self { home: home.clone(), connections: Mutex::default() }
    }

    /// Starts the local one if no cluster is named.
    pub(crate) async fn reach(
        &self,
        settings: Background,
        key: &Key,
    ) -> Result<(Place, Control), Trouble> {
        let place = Place {
            address: self.address(&settings).await?,
            namespace: settings.namespaces.get(&key.team).unwrap_or(&settings.namespace).clone(),
            task_queue: task_queue(&key.team, &key.id),
        };
        let made_from = (settings, place.clone());
        if let Some(control) = self.recent(&made_from) {
            return Ok((place, control));
        }
        let control = match made_from.0.temporal {
            Some(_) => Control::connect(&made_from.0, place.clone()).await?,
            None => Control::connect_locally(place.clone()).await?,
        };
        let connection =
            Connection { made_from, made_at: Instant::now(), control: control.clone() };
        self.connections.lock().insert(place.task_queue.clone(), connection);
        Ok((place, control))
    }

    fn recent(&self, made_from: &(Background, Place)) -> Option<Control> {
        let mut connections = self.connections.lock();
        connections.retain(|_, it| it.made_at.elapsed() < CONNECTION_LIFE);
        let connection = connections.get(&made_from.1.task_queue)?;
        (connection.made_from == *made_from).then(|| connection.control.clone())
    }

    async fn address(&self, settings: &Background) -> Result<String, Trouble> {
        if let Some(address) = &settings.temporal {
            return Ok(address.clone());
        }
        let files = [&settings.tls_ca, &settings.tls_certificate, &settings.tls_key];
        let names = [&settings.api_key_env, &settings.tls_server_name];
        if settings.tls == Some(true)
            || files.iter().any(|it| it.is_some())
            || names.iter().any(|it| it.is_some())
        {
            let mistake = "[background] has TLS settings or an API key, but names no cluster; add \
                           `temporal = \"HOST:PORT\"`, or remove them to use ibeam's own Temporal";
            return Err(Trouble::Refused(mistake.to_owned()));
        }
        local::address(&self.home).await
    }
}

pub(crate) fn status(trouble: Trouble) -> Status {
    match trouble {
        Trouble::Unavailable(cause) => Status::unavailable(cause),
        Trouble::Refused(cause) => Status::failed_precondition(cause),
    }
}
