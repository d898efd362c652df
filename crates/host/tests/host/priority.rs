use std::fs::{File, create_dir};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use ibeam_host::engine::lock_beside;
use ibeam_host::home::Home;
use ibeam_host::priority::{give_way, heed_tab, lower_this_thread};

#[test]
fn bulk_work_pauses_until_tab_has_been_served() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path().to_owned());
    create_dir(home.server()).unwrap();
    heed_tab(&home);
    let (engine, is_served) =
        (File::open(lock_beside(&home.engine_log())).unwrap(), AtomicBool::new(false));
    engine.lock_shared().unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            lower_this_thread();
            // It looks only after it has worked for a moment.
            sleep(Duration::from_millis(10));
            give_way();
            assert!(is_served.load(Ordering::SeqCst));
        });
        sleep(Duration::from_millis(200));
        is_served.store(true, Ordering::SeqCst);
        engine.unlock().unwrap();
    });
}
