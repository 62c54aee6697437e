/* Who holds how much of each card. The file `ledger` is shared, as a real card is. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <unistd.h>

#include "standin.h"

enum { SLOTS = 64 };

typedef struct {
  int descriptor;
  off_t offset;
  Holder holders[SLOTS];
} Page;

/* Lock and read a card's page, less the processes that have ended. Returns the bytes in use. */
static size_t open_page(Page *page, const Card *card) {
  *page = (Page){open_in_folder("ledger", O_RDWR | O_CREAT),
                 (card - machine()->cards) * sizeof page->holders};
  if (flock(page->descriptor, LOCK_EX) ||
      pread(page->descriptor, page->holders, sizeof page->holders, page->offset) < 0)
    refuse("a read of the stand-in's ledger");
  size_t used = 0;
  for (Holder *h = page->holders; h < page->holders + SLOTS; h++) {
    if (h->pid && kill(h->pid, 0) && errno == ESRCH) *h = (Holder){0};
    used += h->bytes;
  }
  return used;
}

static void close_page(Page *page) {
  flock(page->descriptor, LOCK_UN); /* A child forked meanwhile would keep the lock. */
  close(page->descriptor);
}

static Holder *holder_with(Page *page, int pid) {
  for (Holder *h = page->holders; h < page->holders + SLOTS; h++)
    if (h->pid == pid) return h;
  return NULL;
}

bool charge(const Card *card, ptrdiff_t bytes) {
  Page page;
  size_t used = open_page(&page, card);
  Holder *own = holder_with(&page, getpid()) ?: holder_with(&page, 0);
  bool granted = own && used + bytes <= card->total_bytes;
  if (granted) {
    size_t held = own->bytes + bytes;
    *own = (Holder){getpid(), held, held > own->peak_bytes ? held : own->peak_bytes};
    if (pwrite(page.descriptor, page.holders, sizeof page.holders, page.offset) < 0)
      refuse("a write of the stand-in's ledger");
  }
  close_page(&page);
  return granted;
}

int list_holders(const Card *card, Holder *holders, int room) {
  Page page;
  open_page(&page, card);
  close_page(&page);
  int count = 0;
  for (Holder *h = page.holders; h < page.holders + SLOTS; h++)
    if (h->pid && count < room) holders[count++] = *h;
  return count;
}

size_t used_bytes(const Card *card) {
  Page page;
  size_t used = open_page(&page, card);
  close_page(&page);
  return used;
}
