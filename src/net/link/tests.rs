use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use super::*;

async fn pair(budget: &Budget) -> (TcpStream, Link) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let sender = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (sender, Link::new(Stream::Plain(listener.accept().await.unwrap().0), budget.clone()))
}

fn frame(size: usize) -> Vec<u8> {
    [&(size as u32).to_be_bytes()[..], &vec![size as u8; size]].concat()
}

#[tokio::test]
async fn frames_of_any_size_arrive_whole_within_any_budget() {
    for total in [1, 300_000, 64 << 20] {
        let budget = Budget::new(total);
        let (mut sender, mut link) = pair(&budget).await;
        let mut random = fastrand::Rng::with_seed(total as u64);
        let mut size = |_| {
            let bits = random.u32(0..21);
            random.usize(0..1 << bits)
        };
        let sent: Vec<_> = (0..200).map(&mut size).map(frame).collect();
        let stream = sent.concat();
        tokio::spawn(async move { sender.write_all(&stream).await });
        let mut received = Vec::new();
        while let Ok(frames) = link.frames(1 << 21).await {
            received.extend(frames.iter().map(|frame| frame.to_vec()));
        }
        assert!(received == sent);
        drop(link);
        assert_eq!(budget.used(), 0);
    }
}

const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const SENT: usize = 2 * FREE_WINDOW;

/// Sends the start of `frame`, and reads until the link waits for the rest or for a lease.
async fn begin(frame: &[u8], budget: &Budget) -> (TcpStream, Link) {
    let (mut sender, mut link) = pair(budget).await;
    sender.write_all(&frame[..SENT]).await.unwrap();
    read_until(&mut link, |link| link.buffer.len() == SENT || link.awaited_lease.is_some()).await;
    (sender, link)
}

async fn read_until(link: &mut Link, done: impl Fn(&Link) -> bool) {
    poll_fn(|cx| {
        assert!(link.poll_frames(cx, usize::MAX / 2).is_pending());
        if done(link) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}

/// The seconds of silence after which the link is cut.
fn seconds_to_stall(link: &mut Link, holding: &Budget) -> Option<u64> {
    let start = Instant::now();
    (0..100)
        .find(|&second| link.tick(start + Duration::from_secs(second), STALL_TIMEOUT, Some(holding)).is_err())
}

#[tokio::test]
async fn a_stalled_frame_lets_others_pass_and_can_still_be_finished() {
    let (budget, holding, large) = (Budget::new(1 << 20), Budget::new(1 << 20), frame(1_000_000));
    let (mut sender, mut link) = begin(&large, &budget).await;
    for second in [0, 1, 30] {
        link.tick(Instant::now() + Duration::from_secs(second), STALL_TIMEOUT, Some(&holding)).unwrap();
    }
    assert_eq!((budget.used(), holding.used()), (0, SENT + FREE_WINDOW));
    let (sent, received) = tokio::join!(sender.write_all(&large[SENT..]), link.frame(large.len()));
    assert!(sent.is_ok() && received.unwrap() == large);
    assert_eq!(holding.used(), 0);
}

#[tokio::test]
async fn a_frame_that_is_set_aside_is_cut_at_the_stall_timeout_even_if_it_trickles() {
    let (mut sender, mut link) = begin(&frame(1_000_000), &Budget::new(1 << 20)).await;
    let (start, holding) = (Instant::now(), Budget::new(1 << 20));
    let tick = |link: &mut Link, second| {
        link.tick(start + Duration::from_secs(second), STALL_TIMEOUT, Some(&holding))
    };
    assert!(tick(&mut link, 0).is_ok() && tick(&mut link, 1).is_ok() && link.set_aside);
    sender.write_all(b"x").await.unwrap();
    read_until(&mut link, |link| link.buffer.len() > SENT).await;
    assert!(matches!(tick(&mut link, 61), Err(LinkError::StalledSending)));
}

#[tokio::test]
async fn a_frame_that_keeps_others_waiting_gets_five_seconds_and_as_long_as_it_waited() {
    let budget = Budget::new(1 << 20);
    let taken = budget.try_take(budget.total());
    let (_sender, mut link) = begin(&frame(1_000_000), &budget).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(20)).await;
    drop(taken);
    read_until(&mut link, |link| link.buffer.len() == SENT).await;
    assert_eq!(seconds_to_stall(&mut link, &Budget::new(0)), Some(5 + link.waited.as_secs() + 1));
    assert!(link.waited.as_secs() >= 20);
}

#[tokio::test]
async fn a_frame_past_the_limit_is_refused_from_its_prefix_after_those_before_it() {
    let (mut sender, mut link) = pair(&Budget::new(1 << 20)).await;
    sender.write_all(&[&frame(3)[..], &[0xff; 4]].concat()).await.unwrap();
    assert_eq!(link.frame(100).await.unwrap(), frame(3));
    assert!(matches!(link.frame(100).await, Err(LinkError::TooLarge { size: 0xffff_ffff, limit: 100 })));
}
