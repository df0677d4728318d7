int companion(void) {
  return 1;
}
