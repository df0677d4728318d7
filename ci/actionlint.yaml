self-hosted-runner:
  labels: [nvidia, gfx1200, gfx1201]
