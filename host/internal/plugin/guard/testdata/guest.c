// A plugin whose exports each do one kind of work and return a checksum of it.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT(name) __attribute__((export_name(#name))) uint32_t export_##name(uint32_t n)

static volatile uint32_t seed;

__attribute__((constructor)) static void construct(void) { seed += 7; }

static uint32_t next(uint32_t x) { return x * 1664525 + 1013904223; }

static int compare(const void *a, const void *b) {
  uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
  return (x > y) - (x < y);
}

EXPORT(sort) {
  uint32_t *numbers = malloc(n * sizeof *numbers), x = seed;
  for (uint32_t i = 0; i < n; i++) numbers[i] = x = next(x);
  qsort(numbers, n, sizeof *numbers, compare);
  x = numbers[n / 2];
  free(numbers);
  return x;
}

EXPORT(sieve) {
  char *composite = calloc(n, 1);
  uint32_t primes = 0;
  for (uint32_t i = 2; i < n; i++) {
    if (composite[i]) continue;
    primes++;
    for (uint32_t j = 2 * i; j < n; j += i) composite[j] = 1;
  }
  free(composite);
  return primes;
}

EXPORT(matrix) {
  double *a = malloc(2 * n * n * sizeof *a), *b = a + n * n, trace = 0;
  for (uint32_t i = 0; i < n * n; i++) a[i] = i % 13;
  for (uint32_t i = 0; i < n; i++)
    for (uint32_t j = 0; j < n; j++) {
      double sum = 0;
      for (uint32_t k = 0; k < n; k++) sum += a[i * n + k] * a[k * n + j];
      b[i * n + j] = sum;
    }
  for (uint32_t i = 0; i < n; i++) trace += b[i * n + i];
  free(a);
  return (uint32_t)trace;
}

EXPORT(format) {
  char text[64];
  uint32_t sum = 0;
  for (uint32_t i = 0; i < n; i++) {
    snprintf(text, sizeof text, "%u is %.3f", i, i / 7.0);
    for (char *c = text; *c; c++) sum = sum * 31 + *c;
  }
  return sum;
}

static uint32_t fib(uint32_t n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

EXPORT(fib) { return fib(n); }

static uint32_t descend(uint32_t n) {
  if (n == 0) return seed;
  uint32_t below = descend(n - 1);
  return below % 3 ? next(below) ^ n : below / 3 + seed;
}

EXPORT(deep) { return descend(n); }
