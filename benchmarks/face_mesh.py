"""The peer on video: MediaPipe's face mesh, as its own examples run it. It solves for no pose.

It runs in the environment that `make peers` builds. Usage: face_mesh.py VIDEO FACES
"""

import sys

import cv2
import mediapipe

capture, found = cv2.VideoCapture(sys.argv[1]), 0
with mediapipe.solutions.face_mesh.FaceMesh(max_num_faces=int(sys.argv[2])) as mesh:
    while (frame := capture.read()[1]) is not None:
        image = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        image.flags.writeable = False  # spares it a copy
        found += len(mesh.process(image).multi_face_landmarks or [])
print(found)
