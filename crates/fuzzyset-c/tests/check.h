// Ends a test program if a condition is false. Unlike assert, it cannot be compiled away.
#pragma once

#include <stdio.h>
#include <stdlib.h>

// What is being tested, for the message.
static const char *test_case = "";

#define CHECK(condition)                                                                     \
  do {                                                                                       \
    if (!(condition)) {                                                                      \
      fprintf(stderr, "%s:%d: %s failed in %s\n", __FILE__, __LINE__, #condition, test_case); \
      exit(1);                                                                               \
    }                                                                                        \
  } while (0)
