use std::fs::TryLockError;

use ibeam_host::lock::Locked;

#[test]
fn it_ends_while_a_child_still_has_the_file_open() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let take = || Locked::if_free(file.reopen().unwrap());
    let held = take().unwrap();
    let _childs_copy = held.try_clone().unwrap();
    assert!(matches!(take(), Err(TryLockError::WouldBlock)));
    drop(held);
    assert!(take().is_ok());
}
