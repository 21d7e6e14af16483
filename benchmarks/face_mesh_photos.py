"""Print those of the photos in which MediaPipe's face mesh finds a face.

It runs in the environment that `make peers` builds. Usage: face_mesh_photos.py < PATHS
"""

import sys

import cv2
import mediapipe

with mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=True) as mesh:
    for path in sys.stdin.read().splitlines():
        if mesh.process(cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB)).multi_face_landmarks:
            print(path)
