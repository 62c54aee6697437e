/* What the harness must be told, one line each, in files beside the library. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "standin.h"

static void append(const char *file, const char *prefix, const char *line) {
  int descriptor = open_in_folder(file, O_WRONLY | O_CREAT | O_APPEND);
  dprintf(descriptor, "%s%s\n", prefix, line);
  close(descriptor);
}

/* `what` is a string literal, so its address tells whether it has been said. */
void estimate(const char *what) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static const char *said[32];
  pthread_mutex_lock(&lock);
  size_t slot = 0;
  while (slot < 31 && said[slot] && said[slot] != what) slot++;
  if (said[slot] != what) append("estimates", "library_model ", said[slot] = what);
  pthread_mutex_unlock(&lock);
}

/* A made-up answer could give a made-up peak, so a call that we do not model ends the run. */
void refuse(const char *call) {
  append("refused", "", call);
  fprintf(stderr, "The simulator does not model %s.\n", call);
  _exit(70);
}

void refuse_attribute(const char *call, int attribute) {
  char text[128];
  snprintf(text, sizeof text, "%s for attribute %d", call, attribute);
  refuse(text);
}
