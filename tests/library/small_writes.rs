//! Writes of one entry, from many threads.

use hamdex::{Error, Filter, Index, MAX_ID_BYTES, Options};

use crate::support::reference::*;

#[test]
fn threads_get_their_own_outcomes_and_one_of_each_near_group_is_kept() {
    let (index, folder) = index_of(&Model::<String, u64>::new(), &Options::new());
    let reader = Index::<u64, String>::open_read_only(folder.path().join("test.hdx")).unwrap();
    let centre = |round: u64| (round + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let work = |thread: u64| {
        for round in 0..20 {
            let id = format!("{round} {thread}");
            let fingerprint = centre(round) ^ 1 << thread;
            let earlier = index.insert_unless_near(&id, fingerprint, 2).unwrap();
            let kept = reader.snapshot().unwrap().within(fingerprint, 2).unwrap();
            assert_eq!(
                Vec::from_iter(kept.into_iter().map(|hit| hit.id)),
                [earlier.map_or(id, |hit| hit.id)]
            );

            let refused = index.insert(&"x".repeat(MAX_ID_BYTES + 1), 0);
            assert!(matches!(refused, Err(Error::InvalidArgument(_))));
            let id = format!("passing {thread}");
            index.insert(&id, round).unwrap();
            assert_eq!(reader.snapshot().unwrap().get(&id).unwrap(), Some(round));
            assert!(index.remove(&id).unwrap() && !index.remove(&id).unwrap());
        }
    };
    std::thread::scope(|scope| (0..8).for_each(|thread| drop(scope.spawn(move || work(thread)))));
    assert_eq!(index.snapshot().unwrap().len(), 20);
    let refuse = || assert!(matches!(reader.insert("a", 1), Err(Error::ReadOnly { .. })));
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(refuse))));
}

#[test]
fn a_thread_with_an_open_write_is_refused_while_others_wait_for_it() {
    let (index, _folder) = index_of(&Model::<u64, u64>::new(), &Options::new());
    let mut tx = index.write().unwrap();
    std::thread::scope(|scope| {
        let other = scope.spawn(|| index.insert_unless_near(2, 7, 0).unwrap());
        (0..1000).for_each(|_| assert!(matches!(index.insert(3, 3), Err(Error::NestedWrite))));
        tx.insert(1, 7).unwrap();
        tx.commit().unwrap();
        assert_eq!(other.join().unwrap().map(|hit| hit.id), Some(1));
    });
}

#[test]
fn an_entry_is_updated_unless_another_is_near() {
    let (index, _folder) = index_of(&Model::from([(1u64, 0u64), (2, 0xff)]), &Options::new());
    let id = |hit: Option<hamdex::Hit>| hit.map(|hit| hit.id);
    assert_eq!(id(index.insert_unless_near(1, 1, 3).unwrap()), Some(1));
    let others = |id: u64| Filter::new().except([id]);
    let update = index.apply(move |tx| tx.insert_unless_near_among(1, 1, 3, &others(1)));
    assert_eq!(id(update.unwrap()), None);
    let mut tx = index.write().unwrap();
    assert_eq!(id(tx.insert_unless_near_among(1, 3, 6, &others(1)).unwrap()), Some(2));
    assert_eq!(tx.get(1).unwrap(), Some(1));
    assert_eq!(id(tx.insert_unless_near_among(3, 0xff00, 3, &others(3)).unwrap()), None);
    assert_eq!(id(tx.insert_unless_near_among(3, 0xff01, 3, &others(3)).unwrap()), None);
    assert_eq!(tx.get(3).unwrap(), Some(0xff01));
}
