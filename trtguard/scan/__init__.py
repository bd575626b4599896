"""Rules, detectors, policy and waivers, the runner, the gate and its reports."""
